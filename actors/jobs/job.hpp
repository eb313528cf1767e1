// One job's replicated state, and the rules by which results and commands change it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/state.hpp"
#include "consensus/machine.hpp"
#include "jobs/item_states.hpp"
#include "schema/job_book.hpp"

namespace mesh {

class Job {
 public:
  Job() = default;
  /// `encoded` is the spec as it was submitted.
  Job(JobId id, const msg::JobSpec& spec, Bytes encoded);

  /// Takes one of its own rows. False if that is damaged.
  bool restore(const msg::Row& row);

  // Each of these puts the rows that it changes, and returns what the dispatcher must learn.

  msg::JobOpened submit(Applying& applying);
  /// The first result for an item stands.
  msg::JobAdvanced record(MemberId member, msg::LeaseResults results, Applying& applying);
  msg::JobAdvanced cancel(const RangeSet& items, Applying& applying);
  msg::JobAdvanced end(msg::JobState state, const std::string& reason, Applying& applying);
  /// Sets aside the failures among `items`, and lets a job that has ended run again.
  msg::JobOpened retry(const RangeSet& items, Applying& applying);
  void forget(Applying& applying) const;

  JobId id() const { return id_; }
  const std::string& key() const { return key_; }
  Range all() const { return {0, items_}; }
  bool over() const { return record_.state != msg::JobState::running; }
  const msg::JobRecord& record() const { return record_; }
  const ItemStates& states() const { return states_; }

  /// All its open items, for a new leader.
  msg::JobOpened inherited() const;
  msg::JobView view(bool detail, std::uint64_t wall_ms) const;

  MESH_STATE(id_, spec_, name_, key_, summary_, priority_, endless_, attempts_, crash_limit_,
             max_fails_, items_, record_, states_, done_by_)

 private:
  msg::JobOpened opened() const;
  void add_open(const Range& range, msg::JobOpened& opened) const;

  void take_run(msg::Run run, msg::JobAdvanced& advanced, Applying& applying);
  void settle(msg::Run run, const ItemState& before, msg::JobAdvanced& advanced,
              Applying& applying);
  void take_loss(const Range& range, msg::JobAdvanced& advanced, Applying& applying);
  void fail_unrun(const Span& span, const std::string& why, msg::JobAdvanced& advanced,
                  Applying& applying);
  void remember(const msg::Run& run);
  void remember(msg::Outcome outcome);

  void set(const Range& range, const ItemState& state, Applying& applying);
  void close(msg::JobState state, const std::string& reason, const Applying& applying);
  /// Ends the job if it is time to, and puts its record.
  void conclude(Applying& applying);

  JobId id_ = JobId::none;
  Bytes spec_;
  std::string name_;
  std::string key_;
  std::string summary_;
  std::int32_t priority_ = 0;
  bool endless_ = false;
  std::uint32_t attempts_ = 0;
  std::uint32_t crash_limit_ = 0;
  std::uint64_t max_fails_ = 0;
  std::uint64_t items_ = 0;

  msg::JobRecord record_;
  ItemStates states_;
  std::map<MemberId, std::uint64_t> done_by_;
};

}  // namespace mesh
