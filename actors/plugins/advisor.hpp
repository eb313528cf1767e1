// The leader's actor that has the policy's plugins judge the dispatcher's lines. It lives for one
// term. It hears one line of each queue at a time and keeps no verdicts, so many lines make it
// slower and not larger.
#pragma once

#include <map>
#include <set>

#include "plugins/counsel.hpp"

namespace mesh {

class Advisor final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(counsels_, last_key_, candidates_, members_, supplies_, watches_fleet_, knows_fleet_,
             loads_, asked_loads_, loads_stale_at_, lines_, dockets_, retries_, hearings_,
             last_hearing_, retire_at_, timer_, last_timer_)

 private:
  struct Line {
    msg::JobSpec request;
    /// Of the last advice that was sent for it; 0 before the first.
    std::uint64_t digest = 0;
    /// The plugins that failed on it, with the trouble. They are not asked before `retry_at`.
    std::map<std::string, std::string> excused;
    /// Hearings in a row in which one did.
    unsigned failures = 0;
    /// Set while its advice has trouble.
    std::optional<Instant> retry_at;

    MESH_STATE(request, digest, excused, failures, retry_at)
  };

  /// The lines of one queue that are to be heard.
  struct Docket {
    /// Those that have had no advice, which take turns with the others.
    std::set<std::uint64_t> fresh;
    std::set<std::uint64_t> stale;
    /// The last of `stale` that was heard. They go round, so that none is passed over for ever.
    std::uint64_t cursor = 0;
    bool heard_fresh = false;
    bool sitting = false;

    MESH_STATE(fresh, stale, cursor, heard_fresh, sitting)
  };

  struct Hearing {
    std::string queue;
    /// None once the line has ended, or asks for something else.
    std::optional<std::uint64_t> line;
    std::size_t plugins = 0;
    std::map<std::string, Opinion> opinions;

    MESH_STATE(queue, line, plugins, opinions)
  };

  // What it is told, in advisor.cpp.
  void on(const msg::AdvisorStart& start, Context& context);
  void on(const msg::PolicyNews& news, Context& context);
  void on(msg::AdviceWanted wanted, Context& context);
  void on(const msg::AdviceEnd& end, Context& context);
  void on(msg::FleetView fleet, Context& context);
  void on(msg::Loads loads, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void list_candidates();
  void refresh_loads(Context& context);
  void set_timer(bool at_once, Context& context);

  // Hearings, in hearings.cpp.
  void recall(std::uint64_t id);
  /// Says whether more could be done at once.
  bool proceed(Context& context);
  void open_hearings();
  void open_hearing(const std::string& queue, Docket& docket);
  void conclude(const Hearing& hearing, Context& context);
  void plan_retry(std::uint64_t id, const Hearing& hearing, Instant now);
  msg::Advice advice_from(const Hearing& hearing) const;

  /// By name.
  std::map<std::string, Counsel> counsels_;
  std::uint64_t last_key_ = 0;

  /// Made of the members, the policy's supplies and the loads.
  Candidates candidates_;
  std::vector<msg::MemberView> members_;
  std::vector<msg::Supply> supplies_;
  bool watches_fleet_ = false;
  bool knows_fleet_ = false;
  std::map<MemberId, msg::Load> loads_;
  /// No hearing begins until the survey has answered.
  bool asked_loads_ = false;
  Instant loads_stale_at_;

  std::map<std::uint64_t, Line> lines_;
  /// By queue, while it has a hearing or a line that awaits one.
  std::map<std::string, Docket> dockets_;
  std::set<std::pair<Instant, std::uint64_t>> retries_;
  std::map<std::uint64_t, Hearing> hearings_;
  std::uint64_t last_hearing_ = 0;
  /// When the plugins' processes are ended. Set from the end of the last line.
  std::optional<Instant> retire_at_;
  /// The earliest timer that is set.
  std::optional<Instant> timer_;
  std::uint64_t last_timer_ = 0;
};

}  // namespace mesh
