// Remembers whom each thread speaks for.
#include "client/on_behalf.hpp"

#include <atomic>

#include "base/error.hpp"
#include "schema/web.hpp"

namespace mesh::cli {
namespace {

thread_local const OnBehalf* current = nullptr;
std::atomic<bool> speaks_for_others{false};

}  // namespace

OnBehalf::OnBehalf(uid_t uid, std::string user) : uid_(uid), user_(std::move(user)) {
  speaks_for_others = true;
  current = this;
}

OnBehalf::~OnBehalf() {
  current = nullptr;
}

Payload OnBehalf::wrap(const Payload& request) {
  if (current == nullptr) {
    invariant(!speaks_for_others, "a process that speaks for others names one in each request");
    return request;
  }
  return msg::AskFor{
      .uid = current->uid_, .user = current->user_, .kind = request.kind(), .body = request.copy()};
}

}  // namespace mesh::cli
