// One lane of a job on its member: its leases, and the workers that they share. Workers outlast
// leases, so a program is set up once and not four times a second.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "base/actor.hpp"
#include "jobs/batch_size.hpp"
#include "jobs/failure_brake.hpp"
#include "jobs/held_lease.hpp"
#include "jobs/lane.hpp"
#include "jobs/large_outputs.hpp"
#include "jobs/outbox.hpp"
#include "jobs/spec.hpp"
#include "policy/cores.hpp"
#include "schema/cards.hpp"

namespace mesh {

struct JobLane {
  JobId job = JobId::none;
  std::uint32_t variant = 0;
  CardSet cards = 0;

  friend auto operator<=>(const JobLane&, const JobLane&) = default;

  MESH_STATE(job, variant, cards)
};

/// What all jobs on a member share.
struct Workshop {
  msg::MemberRecord self;
  Resources capacity;
  Resources used;
  Cores cores;
  Outbox outbox;
  LargeOutputs large_outputs;
  /// The lane of each worker, by its key, and of each blob that is being fetched, by its tag.
  std::map<std::uint64_t, JobLane> owners;
  /// The cards of each program's worker, by its key. They are in `used` until it has exited, since
  /// its process may hold a context between items.
  std::map<std::uint64_t, Resources> contexts;
  std::uint64_t last_key = 0;
  /// From the last roll call.
  MemberId leader = MemberId::none;
  /// The leader should hear now, and not at the next tick.
  bool urgent = false;

  bool clogged() const { return outbox.full() || large_outputs.full(); }

  MESH_STATE(self, capacity, used, cores, outbox, large_outputs, owners, contexts, last_key, leader,
             urgent)
};

class HeldJob {
 public:
  HeldJob(const JobLane& lane, const msg::JobSpec& spec, Bytes encoded, Workshop& shop);

  // From the leader.
  /// Workers that were started with an earlier spec get no more batches. If a slot changes in
  /// size, no item starts until theirs have ended.
  void revise(const msg::JobSpec& spec, Bytes encoded);
  void take(const msg::Grant& grant, Context& context);
  void refuse(LeaseId lease, msg::Refusal refusal, const std::string& why);
  void cut(const msg::Cut& cut);
  void end(LeaseId lease, bool job_over);
  /// Cuts are numbered by a leader, so those of another one are given up.
  void forget_cuts();

  // From the blobs and the workers.
  void on_fetched(const Payload& answer, std::uint64_t tag);
  void on_secured(LeaseRun secured);
  void on(std::uint64_t key, const msg::WorkerWidth& width, Context& context);
  void on(std::uint64_t key, const msg::WorkerReady& ready, Context& context);
  void on(std::uint64_t key, const msg::WorkerRefused& refused, Context& context);
  void on(std::uint64_t key, const msg::WorkerTrimmed& trimmed, Context& context);
  void on(std::uint64_t key, msg::WorkerResults results, Context& context);
  void on(std::uint64_t key, const msg::WorkerUse& use, Context& context);
  void on(std::uint64_t key, const msg::Exited& exited, Context& context);

  /// Does all that can be done now: cuts, then workers, then batches.
  void advance(Context& context);
  void tick();
  /// Its busy workers have held their slots for this much longer.
  void book_time(std::uint64_t elapsed_us, Instant now);
  /// Its cards, if they are all that keeps it from running more.
  CardSet cards_awaited() const;
  /// Retires the workers that hold some of these cards and have nothing to do.
  void yield(CardSet cards, Context& context);

  // The idle workers of an open job, in held_warmth.cpp.
  /// Those that have outstayed an ordinary job's, and that no item waits for; the newest first.
  std::vector<std::uint64_t> warm_workers() const;
  /// Retires all but `most` of them, and any that has waited too long. Returns how many stay.
  std::uint64_t keep_warm(std::uint64_t most, Context& context);
  /// Keeps those that fit beside what is taken, and adds them to that.
  void keep_warm_beside(Resources& taken, Context& context);

  /// Adds the leases that have news, or all of them.
  void tell(bool all, bool owed, Instant now, std::vector<msg::LeaseState>& states);
  std::optional<Address> worker_with(std::uint64_t position) const;
  /// Adds the blobs that its workers may open at any time.
  void list_blobs(std::vector<std::string>& hashes) const;
  const Rank& rank() const { return rank_; }
  std::uint32_t revision() const { return revision_; }
  /// How many of its slots the member has room for when it runs nothing else.
  std::uint64_t most_slots() const;
  /// Empty unless one of its items needs more CPUs to itself than the member has.
  std::string why_it_cannot_pin() const;
  const std::map<LeaseId, HeldLease>& leases() const { return leases_; }
  /// Nothing is left of it here, and nothing more is expected.
  bool gone() const { return dismissed_ && leases_.empty() && workers_.empty(); }

  MESH_STATE(id_, lane_, rank_, revision_, kernel_, gang_, open_, needs_, slot_, start_,
             program_hash_, list_hash_, fetching_, leases_, newest_, slots_, workers_,
             busy_workers_, last_batch_, batch_size_, brake_, hire_from_, shortage_, idle_,
             dismissed_)

 private:
  struct Needs {
    /// What a worker takes while it has a batch, and what for as long as it lives.
    Resources slot;
    Resources context;
    bool pinned = false;

    const CardShares& cards() const { return slot.cards.empty() ? context.cards : slot.cards; }

    MESH_STATE(slot, context, pinned)
  };

  struct Batch {
    std::uint64_t id = 0;
    LeaseId lease = LeaseId::none;
    /// Those that have no result yet.
    RangeSet items;
    std::uint32_t trims = 0;
    /// Its worker has said that it has nothing to spare.
    bool all_started = false;
    bool aborted = false;
    std::uint64_t done = 0;
    std::size_t bytes = 0;

    MESH_STATE(id, lease, items, trims, all_started, aborted, done, bytes)
  };

  struct Worker {
    bool ready = false;
    std::deque<Batch> batches;
    Instant batch_began;
    /// Its time up to here has been booked to a lease.
    Instant booked;
    /// It is idle only because results cannot leave, which counts as time spent on the job.
    bool stalled = false;
    bool outdated = false;
    /// Its own while it has a batch. Afterwards it would like them again.
    CpuList cpus;
    /// Since it last had a batch, in whole ticks.
    Duration idle{};

    MESH_STATE(ready, batches, batch_began, booked, stalled, outdated, cpus, idle)
  };

  // Leases, in held_job.cpp.
  void fetch(const std::string& hash, const std::string& path, Context& context);
  void advance_cut(LeaseId id, HeldLease& lease, Context& context);
  void report(LeaseId id, msg::Run run);
  void refuse_all(msg::Refusal refusal, const std::string& why);
  void note_progress(HeldLease& lease);
  std::uint64_t left() const;
  /// The items that wait or run.
  std::uint64_t runnable() const;
  bool has_waiting_items() const;

  // Needs, in held_needs.cpp.
  Needs needs_of(const msg::JobSpec& spec) const;
  /// False while items still hold slots of another size.
  bool take_on_needs();
  std::uint64_t free_slots() const;
  /// Why it runs fewer items than it may, or nothing.
  std::string hindrance() const;
  void pin(Worker& worker);

  // Workers, in held_workers.cpp.
  void hire(Context& context);
  /// Nothing if no rank lacks a worker.
  std::optional<std::uint64_t> next_key();
  bool has_left_seat(std::uint64_t key) const;
  void assign(Context& context);
  bool assign_to(std::uint64_t key, Worker& worker, Context& context);
  void share_out(Context& context);
  bool may_occupy_slot() const;
  void trim(std::uint64_t key, Batch& batch, std::uint64_t count, Context& context) const;
  void end_batch(Worker& worker, std::size_t index);
  void drop_worker(std::uint64_t key);
  void retire(std::uint64_t key, Context& context);
  void retire_workers(Context& context);
  Address address_of(std::uint64_t key) const {
    if (gang_) return local(Role::rank, key);
    return local(kernel_ ? Role::gpu_worker : Role::worker, key);
  }

  JobId id_;
  JobLane lane_;
  Rank rank_;
  std::uint32_t revision_;
  bool kernel_;
  /// Each lease is then one rank, with a worker of its own whose key is the lease.
  bool gang_;
  bool open_;
  Workshop& shop_;
  /// By the newest spec.
  Needs needs_;
  /// What each of the busy workers holds.
  Resources slot_;
  msg::WorkerStart start_;
  std::string program_hash_;
  std::string list_hash_;
  /// The hashes of the blobs that are on their way, by tag.
  std::map<std::uint64_t, std::string> fetching_;

  std::map<LeaseId, HeldLease> leases_;
  LeaseId newest_ = LeaseId::none;
  std::uint64_t slots_ = 0;

  std::map<std::uint64_t, Worker> workers_;
  std::uint64_t busy_workers_ = 0;
  std::uint64_t last_batch_ = 0;
  BatchSize batch_size_;
  FailureBrake brake_;
  /// After the host could not start a worker, no other is tried for a while.
  Instant hire_from_;
  std::string shortage_;

  Duration idle_{};
  bool dismissed_ = false;
};

}  // namespace mesh
