// A real worker actor and its process, with the test in the place of the executor.
#pragma once

#include <doctest/doctest.h>

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <mutex>

#include "base/ranges.hpp"
#include "base/runtime.hpp"
#include "exec/item_list.hpp"
#include "exec/worker_settings.hpp"
#include "schema/exec.hpp"
#include "support/scratch.hpp"

namespace mesh::test {

/// What has been heard of one batch.
struct Heard {
  RangeSet done;
  std::map<std::uint64_t, std::int64_t> sparse_values;
  std::vector<std::int64_t> values;
  std::map<std::uint64_t, msg::Note> notes;
  Range lost;
  bool ended = false;
  std::size_t largest_message_bytes = 0;

  /// The bytes of an output, inline or spooled.
  std::string output(std::uint64_t position, msg::Stream stream = msg::Stream::out) const;
};

void eventually(const std::function<bool()>& condition);
bool mentions(std::string_view text, std::string_view part);
bool none_alive(const std::vector<pid_t>& ids);
pid_t parent_of(pid_t id);
/// Waits until the file "pids" there has that many lines.
std::vector<pid_t> await_pids_in(const Scratch& folder, std::size_t count);
std::string write_list(const Scratch& folder, const std::vector<Cells>& items);

class WorkerBench {
 public:
  WorkerBench();

  /// Items are numbered from 1, and run in `folder`.
  Scratch folder;
  Scratch spool;
  WorkerSettings settings;
  msg::JobSpec spec;
  msg::WorkerStart start{.job = JobId{7}, .member_name = "alpha"};
  /// The worker that the calls below concern.
  std::uint64_t key = 0;

  void use_program(const std::string& path);
  void use_antic(const std::string& antic, std::int64_t victim = -1);

  void spawn();
  void spawn_ready();
  /// Spawns a worker that is to refuse, and waits for its exit.
  msg::WorkerRefused refusal();
  void tell(Payload payload);
  void assign(std::uint64_t batch, Range range);
  Range trim(std::uint64_t batch, std::uint64_t count);
  msg::Peeked peek(std::uint64_t position, std::uint64_t offset = 0,
                   msg::Stream stream = msg::Stream::out);
  void retire();
  /// Ends every actor with no further step.
  void halt();

  const Heard& await_end(std::uint64_t batch);
  const Heard& await_done(std::uint64_t batch, std::uint64_t count);
  /// Starts a worker, and runs the first `count` items as batch 1.
  const Heard& run(std::uint64_t count);

  std::vector<pid_t> await_pids(std::size_t count) const { return await_pids_in(folder, count); }
  /// Empty if there is no such file in `folder`.
  std::string read(std::string_view name) const;
  bool spool_is_empty() const;

  template <Message T>
  T await() {
    return take(kind_of<T>).template as<T>().value();
  }

  /// The oldest that has not been taken, of any kind.
  Payload next_mail() { return take(std::nullopt); }

 private:
  class Parent;

  Payload take(std::optional<Kind> kind);
  void hear_results();

  std::map<std::uint64_t, Heard> heard_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::list<Payload> inbox_;
  std::unique_ptr<Runtime> runtime_;
  std::shared_ptr<Site> site_;
};

}  // namespace mesh::test
