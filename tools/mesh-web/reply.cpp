// Turns errors into statuses and JSON.
#include "reply.hpp"

#include <algorithm>
#include <array>

#include "show/record.hpp"

namespace mesh::web {
namespace {

// A fault is only an exit code, so the member's words tell these cases from the rest.
constexpr std::array missing{"there is no ", "no member is named "};
constexpr std::array forbidden{" belongs to ", "only an administrator may ", " joined as a worker ",
                               "this member serves only "};

Status status_of(const Error& error) {
  const std::string& text = error.message;
  if (error.fault == Fault::unavailable) return Status::unavailable;
  if (error.fault == Fault::bad_input) {
    const auto opens = [&](const char* words) { return text.starts_with(words); };
    return std::ranges::any_of(missing, opens) ? Status::not_found : Status::bad_request;
  }
  const auto occurs = [&](const char* words) { return text.find(words) != std::string::npos; };
  return std::ranges::any_of(forbidden, occurs) ? Status::forbidden : Status::failed;
}

}  // namespace

Reply refusal(Status status, std::string message) {
  return {status, cli::to_json(cli::Record{{"error", std::move(message)},
                                           {"status", static_cast<std::int64_t>(status)}})};
}

Reply refusal(const Error& error) {
  return refusal(status_of(error), error.message);
}

}  // namespace mesh::web
