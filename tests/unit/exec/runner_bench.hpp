// Real runners, their processes and a service disk, with the test in the place of their parent.
#pragma once

#include "bench.hpp"
#include "exec/service_disk.hpp"
#include "schema/runner.hpp"

namespace mesh::test {

class RunnerBench {
 public:
  RunnerBench();

  /// Services run in `folder`; `state` is their member's.
  Scratch folder;
  Scratch state;
  WorkerSettings settings;
  ServiceDiskSettings disk_settings;
  msg::ServiceSpec spec{.name = "tally"};
  msg::JobSpec work;
  msg::RunnerStart start{.member_name = "alpha"};
  /// The instance that the calls below concern.
  std::uint64_t key = 0;

  void use_program(const std::string& path);

  /// Makes a new instance the present one.
  void spawn(msg::Origin origin = msg::Origin::fresh);
  msg::RunnerLoaded load(msg::Origin origin = msg::Origin::fresh);
  void permit(Duration lasting = 1h);
  /// With a permit for longer than any test.
  void run();
  void launch();
  void freeze();
  void end(const msg::RunnerEnd& how = {});
  /// Waits for RunnerFailed, and then for the runner's exit.
  msg::RunnerFailed failure();
  /// Ends every actor with no further step.
  void halt();

  void tell(Payload payload, std::uint64_t tag = 0);
  /// Waits for the answer with this request's tag, whatever it is.
  Payload ask(Payload request);
  msg::RunnerAnswer try_call(std::string_view words);
  /// The answer, which must not be a refusal.
  std::string call(std::string_view words);

  /// Copies a round from one instance to another, and leaves `key` as it was.
  msg::RunnerRoundBegun copy_round(std::uint64_t from, std::uint64_t to, bool first);
  /// Copies the last round from the present instance, which then ends, and runs the other.
  msg::RunnerRoundBegun hand_over(std::uint64_t to, bool first);

  void tell_disk(Payload payload);
  /// The disk takes its mail in order, so this also waits for what it was told.
  msg::ServiceOutput output(msg::Stream stream = msg::Stream::out, std::uint64_t offset = 0);
  std::string printed(msg::Stream stream = msg::Stream::out);

  std::string services() const { return state / "services"; }
  std::string folder_of(std::uint64_t instance) const;
  std::vector<pid_t> await_pids(std::size_t count) const { return await_pids_in(folder, count); }

  template <Message T>
  T await() {
    return take(kind_of<T>, std::nullopt).payload.template as<T>().value();
  }

  template <Message T>
  T expect(Payload request) {
    return expected(ask(std::move(request)), kind_of<T>).template as<T>().value();
  }

  /// Whether such a message from the present instance waits to be taken.
  bool has_heard(Kind kind);

 private:
  class Parent;

  void post(Address to, Payload payload, std::uint64_t tag);
  /// The first message of that kind, or with that tag.
  Envelope take(std::optional<Kind> kind, std::optional<std::uint64_t> tag);
  static Payload expected(Payload answer, Kind kind);

  std::uint64_t last_instance_ = 0;
  std::uint64_t last_tag_ = 0;
  bool has_disk_ = false;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::list<Envelope> inbox_;
  std::unique_ptr<Runtime> runtime_;
  std::shared_ptr<Site> site_;
};

bool exists(const std::string& path);

}  // namespace mesh::test
