// Checks, by the members' disks and never by the blob book, that no committed result lacks its
// bytes while a holder lives.
#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "checkers/item_runs.hpp"
#include "checkers/probes.hpp"

namespace mesh::sim {

class Payloads final : public Observer {
 public:
  Payloads(World& world, ItemRuns& runs);

  void on_step(const Step& step) override;
  void on_crash(const Host& host) override;

  /// A client has seen a standing result in this blob; it is about to forget the job.
  void need(const std::string& hash, JobId job) { needed_[hash].insert(job); }
  void release(JobId job);

  // Faults. Payloads are text, so a file that begins with `decay_mark` has decayed.
  void erase_copy(const Host& host, const std::string& hash);
  void decay_copy(const Host& host, const std::string& hash);
  static constexpr std::uint8_t decay_mark = 0xFF;

  static bool has_sound_copy(const Host& host, const std::string& hash);

  void count(ProbeCounts& counts) const { counts.insert(counts_.begin(), counts_.end()); }

 private:
  using ReportId = std::tuple<MemberId, std::uint64_t, std::uint64_t>;

  void watch_reports(const Step& step);
  void check_commit(const msg::Reporter& committed);
  void watch_disk(const Step& step);
  void check_removal(const Host& host, const std::string& hash);
  void watch_curator(const Step& step);
  void reach(std::string_view probe, bool reached = true);

  World& world_;
  ItemRuns& runs_;
  /// The blobs of each report that is not yet committed, by its member, session and serial.
  std::map<ReportId, std::set<std::string>> reported_;
  /// The last report that has been seen of each member.
  std::map<MemberId, ReportId> last_reports_;
  std::map<std::string, std::set<std::pair<JobId, std::uint64_t>>> items_in_;
  std::map<std::string, std::set<JobId>> needed_;
  /// A fault has destroyed a copy of each.
  std::set<std::string> struck_;
  std::set<std::string> given_up_;
  /// When each member last took each blob in.
  std::map<std::pair<MemberId, std::string>, Instant> arrived_;
  ProbeCounts counts_;
};

}  // namespace mesh::sim
