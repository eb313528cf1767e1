// The leader's actor for what jobs leave behind: it has images assembled, and old jobs forgotten.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "base/actor.hpp"
#include "schema/fleet.hpp"
#include "schema/job_chores.hpp"

namespace mesh {

struct ArchivistSettings {
  /// How often an assembler is reminded of a job.
  Duration beat = 1s;
  /// A job's age is known only by the wall clock, which may be wrong for a while after a boot. So
  /// that clock counts only when the host has been up this long.
  Duration least_uptime = 5min;
  /// Before a job that is still there is proposed again.
  Duration repeat = 5s;
  /// Forgetting a job may delete many rows, and other commands wait behind it.
  std::size_t jobs_per_command = 64;
  Duration between_commands = 100ms;
  /// Before each page of dormant jobs is asked for, so that a new leader has time for new work.
  Duration between_pages = 250ms;
};

class Archivist final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(alive_, images_, aging_, by_time_, beat_at_, expire_from_, page_at_, paged_to_, alarm_)

 private:
  struct Aging {
    msg::JobChore chore;
    Instant due;
    /// By then its whole time has passed, whatever the wall clock says.
    Instant surely_due;

    MESH_STATE(chore, due, surely_due)
  };

  void on(const msg::Start& start, Context& context);
  void on(const msg::FleetView& fleet, Context& context);
  void on(const msg::JobChores& all, Context& context);
  void on(const msg::JobChore& chore, Context& context);
  void on(const msg::Tick& tick, Context& context);

  void remind(const msg::JobChore& chore, Context& context) const;
  void age(const msg::JobChore& chore, const Context& context);
  void expire(Context& context);
  void set_alarm(Context& context);

  ArchivistSettings settings_;
  std::set<MemberId> alive_;
  std::map<JobId, msg::JobChore> images_;
  std::map<JobId, Aging> aging_;
  std::set<std::pair<Instant, JobId>> by_time_;

  Instant beat_at_;
  Instant expire_from_;
  std::optional<Instant> page_at_;
  JobId paged_to_ = JobId::none;
  std::optional<Instant> alarm_;
};

}  // namespace mesh
