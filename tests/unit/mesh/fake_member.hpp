// A scripted member on a Unix socket, and the command line pointed at it.
#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/descriptor.hpp"
#include "base/ranges.hpp"
#include "commands/catalog.hpp"
#include "schema/api.hpp"
#include "schema/blobs.hpp"
#include "schema/services.hpp"
#include "support/scratch.hpp"

namespace mesh::test {

using cli::Words;

/// Answers on a thread of its own, so a script may touch only what the test leaves alone meanwhile.
class FakeMember {
 public:
  FakeMember() = default;
  FakeMember(const FakeMember&) = delete;
  FakeMember& operator=(const FakeMember&) = delete;
  ~FakeMember();

  void listen(const std::string& folder);

  template <Message Request>
  void on(std::function<Payload(const Request&)> script) {
    scripts_[kind_of<Request>] = [script = std::move(script)](const Bytes& body) {
      return script(decode<Request>(body).value_or(Request{}));
    };
  }

  template <Message Request>
  void answer(const Payload& reply) {
    on<Request>([reply](const Request& /*request*/) { return reply; });
  }

  /// What a script returns in order to close the connection, or to leave the request unanswered.
  static Payload hang_up() { return {1, {}}; }
  static Payload silence() { return {}; }

  std::vector<msg::Ask> asks() const;

  template <Message Request>
  std::vector<Request> heard() const {
    std::vector<Request> requests;
    for (const msg::Ask& ask : asks()) {
      if (auto one = Payload{ask.kind, ask.body}.as<Request>()) requests.push_back(*one);
    }
    return requests;
  }

  /// Marks every answer.
  bool stale = false;

 private:
  void serve();
  bool respond(int socket, const Envelope& envelope);

  std::map<Kind, std::function<Payload(const Bytes&)>> scripts_;
  Descriptor listener_;
  mutable std::mutex mutex_;
  std::vector<msg::Ask> asks_;
  std::thread thread_;
};

struct Ended {
  int code = 0;
  std::string out;
  std::string err;
};

/// A member with a fleet of three and one job, whose results the test sets.
class CommandLine {
 public:
  CommandLine();

  /// Runs `mesh --dir FOLDER words`, with stdout going to `out` if that is given.
  Ended mesh(Words words, int out = -1);
  Ended mesh_without_dir(const Words& words, int out = -1);

  /// Makes `results` and `view` those of a job of the items 1 to `count`.
  void set_items(std::uint64_t count);
  /// A page of at most `page_runs` of the `results`, as a member would make it.
  msg::Results page_for(const msg::ResultsQuery& query) const;

  Scratch scratch;
  std::string folder = scratch / "state";
  cli::Surroundings surroundings;
  msg::FleetView fleet;
  msg::JobSpec spec;
  msg::JobView view{.id = JobId{7}, .state = msg::JobState::done};
  std::vector<msg::Run> results;
  std::size_t page_runs = 100;
  std::map<std::string, Bytes> blobs;
  std::vector<msg::ServiceView> services;
  /// Last, so that its thread ends before what its scripts use.
  FakeMember member;
};

/// One item's result from the first member.
msg::Run result_of(std::uint64_t position, std::string_view out, std::string_view why = {});

bool has(std::string_view text, std::string_view part);
std::string content_of(int descriptor);

}  // namespace mesh::test
