// Holds a run back until its spooled outputs have become blobs on a second member, and pins those
// until it is committed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "schema/blobs.hpp"
#include "schema/work.hpp"

namespace mesh {

struct LargeOutputSettings {
  // With this much waiting, no more work starts: the copies set the pace.
  std::size_t max_files = 64;
  std::uint64_t max_file_bytes = std::uint64_t{1} << 30U;
  /// Of the runs themselves, in memory.
  std::size_t max_run_bytes = std::size_t{4} << 20U;

  /// Files that are hashed or copied at once: twice the transfers that a member runs.
  std::size_t max_under_way = 16;
  /// Files remembered for later runs that share them. A worker reports those without a break.
  std::size_t max_recent = 512;
  /// Between tries while there is no room.
  Duration retry = 1s;
  /// Other holders do not know of the pin. After a commit that took this long, they are asked again
  /// to keep their copies, in case those were collected meanwhile.
  Duration renew_after = 1s;
};

struct LeaseRun {
  JobId job = JobId::none;
  LeaseId lease = LeaseId::none;
  msg::Run run;
  /// What its spool files have become.
  std::vector<msg::BlobSecured> blobs;
  /// Its lease ended while it waited for room, so it is not to be reported.
  bool dropped = false;

  MESH_STATE(job, lease, run, blobs, dropped)
};

class LargeOutputs {
 public:
  static bool needed_for(const msg::Run& run);

  /// `key` is the run's own.
  void secure(LeaseRun held, std::uint64_t key, Context& context);
  /// Whether an answer from the blobs actor is for `on_answer`.
  bool awaits(std::uint64_t tag) const { return files_.contains(tag); }
  void on_answer(const Payload& answer, Context& context);
  /// Starts on further files, and returns the runs that have no spooled output left.
  std::vector<LeaseRun> proceed(Context& context);
  /// The runs of this lease wait for room no longer.
  void give_up(LeaseId lease);

  /// The report with this serial names these blobs.
  void pin(std::vector<msg::BlobSecured> blobs, std::uint64_t report);
  void confirm(std::uint64_t report, Context& context);
  std::vector<std::string> pinned() const;

  bool full() const;
  /// Why files wait for room; empty when none does.
  std::string shortage() const;

  MESH_STATE(now_, last_tag_, runs_, run_bytes_, ready_, files_, file_bytes_, tags_, queued_,
             retry_at_, recent_, recent_order_, pins_)

 private:
  struct WaitingRun {
    LeaseRun held;
    std::size_t files_left = 0;
    std::size_t bytes = 0;
    bool given_up = false;

    MESH_STATE(held, files_left, bytes, given_up)
  };
  struct SpoolFile {
    std::string path;
    std::uint64_t bytes = 0;
    /// Once it has been adopted.
    std::string hash;
    /// Why it was last turned away.
    std::string why;
    std::vector<std::uint64_t> runs;

    MESH_STATE(path, bytes, hash, why, runs)
  };
  struct Pin {
    std::uint64_t report = 0;
    Instant since;
    msg::BlobSecured blob;

    MESH_STATE(report, since, blob)
  };

  SpoolFile& file_at(const std::string& path, const Context& context);
  void postpone(std::uint64_t tag, const msg::Failure& refusal, Context& context);
  /// `outcome` is BlobSecured or Failure.
  void settle(std::uint64_t tag, const Payload& outcome);
  void release_if_ready(std::uint64_t key);

  LargeOutputSettings settings_;
  /// As of the last `proceed`.
  Instant now_;
  std::uint64_t last_tag_ = 0;

  std::map<std::uint64_t, WaitingRun> runs_;
  std::size_t run_bytes_ = 0;
  std::vector<LeaseRun> ready_;

  /// By the tag of the requests about each. Those that are not queued are under way.
  std::map<std::uint64_t, SpoolFile> files_;
  std::uint64_t file_bytes_ = 0;
  std::map<std::string, std::uint64_t> tags_;
  std::deque<std::uint64_t> queued_;
  Instant retry_at_;

  /// The outcomes of files, by path.
  std::map<std::string, Payload> recent_;
  std::deque<std::string> recent_order_;
  /// In the order of their reports. The outbox's bound is theirs too.
  std::deque<Pin> pins_;
};

}  // namespace mesh
