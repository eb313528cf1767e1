// The tunable numbers of jobs.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace mesh {

struct JobSettings {
  // Leases.

  /// Long enough that lending costs next to nothing, short enough that little is lost with one.
  Duration lease_target = 250ms;
  /// A lease costs the members a millisecond. Items briefer than `brief_item` would need over a
  /// hundred to grow from two and shrink to one, so theirs go quickly to this and stay above it.
  Duration least_lease = 20ms;
  Duration brief_item = 100us;
  std::uint64_t brief_lease_growth = 16;
  /// For the leases of an image's job, and the batches of any that returns payloads. Each batch
  /// makes a blob, which costs some milliseconds of CPU on two members.
  Duration packed_target = 1s;
  /// Below this, a steal's round trips and cold start would eat what it gains.
  Duration worth_stealing = 500ms;
  /// Keeps a grant small when scattered items come back.
  std::size_t max_lease_pieces = 1024;
  /// How often holders tell their progress, and the leader looks at its clocks.
  Duration tick = 200ms;
  /// Mail is only lost with a connection, so repeating it need not be quick.
  Duration resend = 500ms;
  /// As for a member. A lease expires after three times its expected length, plus this.
  Duration loss_timeout = 3s;
  /// The span of the rates that users see.
  Duration rate_window = 3s;

  // How long a member gets no lease of a job, by the reason.

  Duration held_off_expired = 30s;
  /// Somebody may be making the folder or installing the command.
  Duration held_off_missing = 2s;
  Duration held_off_unusable = 5min;
  Duration held_off_no_room = 1s;
  Duration held_off_not_now = 100ms;

  // The executor.

  /// A batch is what a worker gets in one message. This long, its cost is below a percent.
  Duration batch_target = 50ms;
  /// And no more than this of results, which is also the size of a stored run.
  std::size_t batch_bytes = std::size_t{256} << 10U;
  /// A batch whose results turn out larger than this is cut short.
  std::size_t max_batch_bytes = 4 * batch_bytes;
  /// Results wait this long for others to share their commit, unless they are a job's last here.
  Duration report_delay = 100ms;
  /// In its place for runs of at least `tally_items` with no output, failure or find to read.
  Duration tally_delay = 400ms;
  std::uint64_t tally_items = 1000;
  std::size_t report_bytes = std::size_t{512} << 10U;
  /// With this much unconfirmed, no more work starts: the disk sets the pace.
  std::size_t max_unconfirmed_bytes = std::size_t{4} << 20U;
  /// An idle worker stays this long, in case another lease of its job comes.
  Duration worker_linger = 1s;
  std::size_t max_checks = 16;

  // The job book.

  /// All that have not ended are in memory on every replica.
  std::size_t max_jobs = 200'000;
  std::size_t max_spec_bytes = std::size_t{4} << 20U;
  std::size_t max_waiting_questions = 4096;
  Duration max_wait = 1s;
  std::size_t jobs_per_page = 1000;
  /// As stored; up to eight times as much once its values are unpacked.
  std::size_t page_bytes = std::size_t{512} << 10U;
  std::size_t page_pieces = 4096;
  /// Each round of retries in a page is a scan of its own.
  std::size_t page_rounds = 8;
  std::size_t last_results = 5;
  std::size_t first_failures = 10;
};

constexpr JobSettings job_settings;

}  // namespace mesh
