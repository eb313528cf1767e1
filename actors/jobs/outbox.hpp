// A member's results, from when a worker returns them until the leader confirms their commit.
#pragma once

#include <deque>
#include <map>

#include "base/actor.hpp"
#include "base/ranges.hpp"
#include "jobs/use_tally.hpp"
#include "schema/leases.hpp"

namespace mesh {

class Outbox {
 public:
  void start(MemberId member, std::uint64_t session);

  // Both return the serial of the report that will carry it.
  std::uint64_t add(JobId job, LeaseId lease, msg::Run run);
  std::uint64_t add_lost(JobId job, LeaseId lease, const Range& lost);
  void add_use(const msg::JobUse& use, Instant now) { uses_.add(use, now); }

  /// What has gathered is worth a commit of its own as soon as no other is under way.
  void hurry() { hurried_ = !gathering_.empty(); }
  /// Seals what is due, and sends what the leader has not been sent.
  void flush(Context& context);
  /// When `flush` has work to do with no further message.
  std::optional<Instant> due() const;

  /// Everything unconfirmed goes to this leader, again.
  void redirect(MemberId leader);
  void confirm(const msg::Reporter& committed, Instant now);

  std::uint64_t last_confirmed() const { return last_serial_ - sealed_.size(); }
  RangeSet unconfirmed_of(LeaseId lease) const;
  std::uint64_t unconfirmed_items() const;
  bool full() const;

  MESH_STATE(member_, session_, leader_, gathering_, gathered_bytes_, seal_at_, hurried_,
             has_details_, sealed_, sealed_bytes_, last_serial_, sent_, resend_at_, patience_,
             uses_)

 private:
  struct Gathered {
    JobId job = JobId::none;
    /// By first position, so that neighbours from different workers become one.
    std::map<std::uint64_t, msg::Run> runs;
    std::vector<Range> lost;

    MESH_STATE(job, runs, lost)
  };

  struct Sealed {
    std::uint64_t serial = 0;
    Payload proposal;
    /// Unpacked, which is what it costs to apply.
    std::size_t bytes = 0;
    std::map<LeaseId, RangeSet> items;

    MESH_STATE(serial, proposal, bytes, items)
  };

  void seal();

  MemberId member_ = MemberId::none;
  std::uint64_t session_ = 0;
  MemberId leader_ = MemberId::none;

  std::map<LeaseId, Gathered> gathering_;
  std::size_t gathered_bytes_ = 0;
  std::optional<Instant> seal_at_;
  bool hurried_ = false;
  /// Whether more has gathered than long runs of plain values or counts.
  bool has_details_ = false;
  UseTally uses_;

  std::deque<Sealed> sealed_;
  std::size_t sealed_bytes_ = 0;
  std::uint64_t last_serial_ = 0;
  /// How many of the sealed reports this leader has been sent.
  std::size_t sent_ = 0;
  Instant resend_at_;
  /// It doubles, because silence may as well mean a slow disk that more mail would only burden.
  Duration patience_{};
};

}  // namespace mesh
