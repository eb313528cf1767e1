// One job's replicated state, and the rules by which results and commands change it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/state.hpp"
#include "blobs/blob_book.hpp"
#include "consensus/machine.hpp"
#include "jobs/item_states.hpp"
#include "policy/rules.hpp"
#include "schema/inputs.hpp"
#include "schema/job_book.hpp"
#include "schema/job_chores.hpp"

namespace mesh {

/// Why nothing more can be stored.
std::string too_many_blobs(std::size_t limit);

/// A job from a client with a certificate has no origin, and that client writes the picture.
inline bool has_image_chore(const msg::JobChore& chore) {
  return chore.folds || (chore.writes && chore.origin != MemberId::none);
}

/// Whether they say the same of when the job is to be forgotten.
inline bool ages_alike(const msg::JobChore& one, const msg::JobChore& other) {
  return one.forget_after_ms == other.forget_after_ms && one.ended_ms == other.ended_ms;
}

class Job {
 public:
  Job() = default;
  /// `encoded` is the spec as it was admitted.
  Job(JobId id, const msg::JobSpec& spec, Bytes encoded);

  /// Takes one of its own rows. False if that is damaged.
  bool restore(const msg::Row& row);

  // Each of these puts the rows that it changes, and returns what the dispatcher must learn.

  msg::JobOpened submit(const msg::JobSpec& spec, std::vector<msg::After> awaits, BlobBook& blobs,
                        Applying& applying);
  /// The first result for an item stands.
  msg::JobAdvanced record(MemberId member, msg::LeaseResults results, BlobBook& blobs,
                          Applying& applying);
  msg::JobAdvanced cancel(const RangeSet& items, Applying& applying);
  msg::JobAdvanced end(msg::JobState state, const std::string& reason, Applying& applying);
  /// For a gang: the result of each rank, whatever the attempts that are left. In job_ranks.cpp.
  msg::JobAdvanced conclude_ranks(std::vector<msg::Run> results, BlobBook& blobs,
                                  Applying& applying);
  /// Sets aside the failures among `items`. A job that has ended runs again, after `awaits`.
  msg::JobOpened retry(const RangeSet& items, std::vector<msg::After> awaits, Applying& applying);
  void forget(BlobBook& blobs, Applying& applying) const;
  /// Leaves its record for the caller to put.
  void add_use(const msg::JobUse& use);

  // Holding it back and changing it, in job_changes.cpp. Each may end it.

  void hold(bool held, Applying& applying);
  /// A job that it awaits has ended.
  void hear_of(JobId other, msg::JobState ending, Applying& applying);
  /// With `retoned` its picture is due again.
  void modify(const msg::JobSpec& changed, std::vector<msg::After> awaits, bool retoned,
              Applying& applying);

  // The items of an open job, in job_adding.cpp.

  /// Why it cannot take so many more now.
  Result<> check_add(std::uint64_t count) const;
  /// Closing it may end it.
  void add_items(msg::AddItems add, BlobBook& blobs, Applying& applying);

  // Its files and its image, in job_files.cpp.

  /// Whether that changed anything.
  bool resend(const std::string& sent, BlobBook& blobs, Applying& applying);
  /// Returns how many had not been fetched before.
  std::uint64_t mark_fetched(const RangeSet& items, Applying& applying);
  Result<> fold(const msg::ImageSum& sum, BlobBook& blobs, Applying& applying);
  void note_picture(const msg::NotePicture& note, Applying& applying);
  /// The items that only this blob stood for are open again.
  msg::JobOpened lose(const Namer& namer, const std::string& hash, BlobBook& blobs,
                      Applying& applying);

  bool is_gang() const { return is_gang_; }
  /// It was submitted with --open, and may have been closed since.
  bool is_open() const { return is_open_; }
  bool takes_items() const { return is_unclosed() && !over(); }
  /// It will never have an item, so the dispatcher has no part in it.
  bool is_gate() const { return items_ == 0 && !is_open_; }
  bool has_image() const { return !picture_.empty(); }
  msg::JobImage image(const BlobBook& blobs) const;
  msg::JobChore chore() const;
  msg::JobOpened opened() const;

  JobId id() const { return id_; }
  const std::string& key() const { return key_; }
  const std::string& user() const { return tenant_.user; }
  const Tenant& tenant() const { return tenant_; }
  const std::vector<msg::After>& after() const { return after_; }
  msg::JobSpec spec() const;
  std::size_t spec_bytes() const { return spec_.size(); }
  /// Roughly the bytes that it takes in memory, which is also a measure of the time to load it.
  std::uint64_t weight() const;
  /// By `mesh hold` or --after.
  bool held_back() const { return record_.held || !record_.awaits.empty(); }
  std::uint64_t open_items() const { return items_ - record_.done - record_.failed; }
  Range all() const { return {0, items_}; }
  bool over() const { return record_.state != msg::JobState::running; }
  bool endless() const { return endless_; }
  /// As far as that is committed: it runs once an item has a result. A leader goes by its leases.
  msg::JobState state() const;
  /// Its name, or else its command in brief.
  const std::string& title() const { return name_.empty() ? summary_ : name_; }
  const msg::JobRecord& record() const { return record_; }
  const ItemStates& states() const { return states_; }

  /// All its open items, for a new leader.
  msg::JobOpened inherited() const;
  msg::JobView view(bool detail, std::uint64_t wall_ms) const;

  MESH_STATE(id_, spec_, name_, key_, tenant_, after_, summary_, priority_, endless_, is_gang_,
             attempts_, crash_limit_, max_fails_, items_, keep_, origin_, forget_after_ms_,
             variants_, record_, states_, done_by_, picture_, is_open_, most_items_)

 private:
  /// Copies what it needs at hand, of that which `modify` may change.
  void follow(const msg::JobSpec& spec);
  void set_restraints(bool held, std::vector<msg::After> awaits, const Applying& applying);
  std::string why_held_back() const;
  bool is_unclosed() const { return is_open_ && !record_.closed; }
  bool awaits_items() const { return takes_items() && open_items() == 0; }
  /// It was stopped while it waited, for other jobs or for more items, with no item to run again.
  bool was_stopped_idle() const;
  void add_open(const Range& range, msg::JobOpened& opened) const;

  void take_run(const msg::PackedRun& packed, msg::JobAdvanced& advanced, BlobBook& blobs,
                Applying& applying);
  void settle(const msg::PackedRun& packed, const ItemState& before, msg::JobAdvanced& advanced,
              BlobBook& blobs, Applying& applying);
  void store(const msg::PackedRun& packed, std::uint32_t round, Applying& applying) const;
  void reopen(const Applying& applying);
  /// Since it was last opened.
  std::uint64_t open_ms(std::uint64_t wall_ms) const;
  void take_loss(const Range& range, msg::JobAdvanced& advanced, Applying& applying);
  void fail_unrun(const Span& span, const std::string& why, msg::JobAdvanced& advanced,
                  Applying& applying);
  void remember(const msg::PackedRun& packed);
  void remember(msg::Outcome outcome);

  void set(const Range& range, const ItemState& state, Applying& applying);
  void close(msg::JobState state, const std::string& reason, const Applying& applying);
  /// Ends the job if it is time to, and puts its record.
  void conclude(Applying& applying);

  // In job_files.cpp.
  void put_spec(const msg::JobSpec& spec, Applying& applying);
  void name_inputs(const msg::JobSpec& spec, BlobBook& blobs, Applying& applying) const;
  void name_outputs(const msg::Run& run, BlobBook& blobs, Applying& applying);
  std::uint64_t set_unfetched(const Range& range, bool unfetched, Applying& applying);
  bool is_folded(std::uint64_t position) const;
  void drop_folded_rows(const RangeSet& folded, Applying& applying) const;
  RangeSet lose_sum(BlobBook& blobs, Applying& applying);
  /// Whether somebody outside the fleet has the picture as it is now.
  bool picture_is_out() const;
  bool picture_due() const { return has_image() && picture_.front().shown < record_.version; }

  JobId id_ = JobId::none;
  Bytes spec_;
  std::string name_;
  std::string key_;
  Tenant tenant_;
  std::vector<msg::After> after_;
  std::string summary_;
  std::int32_t priority_ = 0;
  bool endless_ = false;
  bool is_gang_ = false;
  bool is_open_ = false;
  std::uint32_t attempts_ = 0;
  std::uint32_t crash_limit_ = 0;
  std::uint64_t max_fails_ = 0;
  /// What its spec has numbers for, and what it has. They differ only in an open job.
  std::uint64_t most_items_ = 0;
  std::uint64_t items_ = 0;
  msg::Keep keep_ = msg::Keep::collect;
  MemberId origin_ = MemberId::none;
  std::uint64_t forget_after_ms_ = 0;
  /// The names of its programs, if it has several.
  std::vector<std::string> variants_;

  msg::JobRecord record_;
  ItemStates states_;
  /// By member and variant.
  std::map<std::pair<MemberId, std::uint32_t>, std::uint64_t> done_by_;
  /// One element if it has an image.
  std::vector<msg::PictureRecord> picture_;
};

}  // namespace mesh
