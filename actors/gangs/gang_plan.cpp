// The steps of a plan: ends of ranks, the end of a launch, and what starts next.
#include "gangs/gang_plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gangs/gang_results.hpp"
#include "gangs/marks.hpp"
#include "gangs/replay_plan.hpp"
#include "gangs/seat.hpp"
#include "gangs/settings.hpp"
#include "jobs/spec.hpp"

namespace mesh {
namespace {

using msg::GangSetback;
using msg::RankPhase;

/// The host of HOST:PORT or [HOST]:PORT.
std::string host_in(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  return host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
}

std::string why_of(const RankSight& seen) {
  return shortened(seen.checkin.why, gang_settings.max_why_bytes);
}

class GangPlanner {
 public:
  GangPlanner(const msg::GangRecord& last, const GangSight& sight, std::uint64_t wall_ms)
      : plan_{.record = last}, sight_(sight), wall_ms_(wall_ms) {}

  GangPlan run() && {
    if (record_.ranks.empty() && !all_ready()) return std::move(plan_);
    open();
    if (sight_.spec.programs.empty()) take_marks(record_, sight_, wall_ms_);
    if (replays(sight_.spec)) take_checkpoints(record_, sight_, wall_ms_);
    if (record_.running && all_succeeded(record_, sight_)) {
      plan_.results = results_of_success(record_, sight_);
      record_.running = false;
      return std::move(plan_);
    }
    for (std::uint32_t rank = 0; rank < record_.ranks.size(); ++rank) note_end(rank);
    if (record_.setback != GangSetback::none && all_ended()) close_launch();
    if (!plan_.results.empty()) return std::move(plan_);
    if (record_.running) {
      for (std::uint32_t rank = 0; rank < record_.ranks.size(); ++rank) revive(rank);
      if (replays(sight_.spec)) place_logs(record_, sight_);
    } else if (record_.setback == GangSetback::none && all_ready()) {
      launch();
    }
    return std::move(plan_);
  }

 private:
  bool all_ready() const {
    return std::all_of(sight_.ranks.begin(), sight_.ranks.end(),
                       [](const RankSight& rank) { return rank.is_ready(); });
  }

  bool all_ended() const {
    return std::all_of(record_.ranks.begin(), record_.ranks.end(),
                       [](const msg::RankRecord& rank) { return rank.incarnation == 0; });
  }

  std::string name_of(MemberId member) const {
    const auto found = sight_.members.find(member);
    return found == sight_.members.end() ? fmt::format("member {}", raw(member))
                                         : found->second.name;
  }

  void say(std::string text) { add_event(record_, std::move(text), wall_ms_); }

  /// At the submit, and after each retry.
  void open() {
    if (!record_.ranks.empty() && record_.opening == sight_.opening) return;
    record_.job = sight_.job;
    record_.opening = sight_.opening;
    record_.ranks.resize(sight_.ranks.size());
    record_.failures = record_.crashes = 0;
    ++record_.attempts;
    for (msg::RankRecord& rank : record_.ranks) rank.crashes = 0;
  }

  void note_end(std::uint32_t number) {
    const msg::RankRecord& rank = record_.ranks[number];
    const RankSight& seen = sight_.ranks[number];
    if (rank.incarnation == 0) return;
    if (seen.lease != rank.lease) {
      if (seen.vacated == rank.lease) return evict(number);
      if (seen.lease == LeaseId::none && !sight_.complete) return;
      return lose(number, fmt::format("was lost with {}", name_of(rank.member)));
    }
    if (!seen.speaks_of(rank)) return;
    switch (seen.checkin.phase) {
      case RankPhase::exited:
        return note_exit(number);
      case RankPhase::stopped:
        record_.ranks[number].incarnation = 0;
        return;
      case RankPhase::evicted:
        return evict(number);
      case RankPhase::crashed:
        return lose(number, seen.checkin.why.empty()
                                ? fmt::format("was killed on {}", name_of(rank.member))
                                : fmt::format("could not run on {}: {}", name_of(rank.member),
                                              why_of(seen)));
      case RankPhase::lapsed:
        return end_launch(number, GangSetback::lapse, why_of(seen));
      default:
        return;
    }
  }

  /// One that has succeeded stays as it is, until all have.
  void note_exit(std::uint32_t number) {
    const RankSight& seen = sight_.ranks[number];
    if (const auto failure = failure_in(seen.checkin)) {
      if (record_.setback == GangSetback::none) record_.failed_value = failure->value;
      end_launch(number, GangSetback::failure, failure->why);
    } else if (!record_.running) {
      record_.ranks[number].incarnation = 0;
    } else if (seen.leaving) {
      evict(number);
    }
  }

  bool goes_on_without_one() const { return record_.running && replays(sight_.spec); }

  void evict(std::uint32_t number) {
    const std::string why = fmt::format("had to leave {}", name_of(record_.ranks[number].member));
    if (!goes_on_without_one()) return end_launch(number, GangSetback::eviction, why);
    record_.ranks[number].incarnation = 0;
    say(fmt::format("rank {} {}", number, why));
  }

  void lose(std::uint32_t number, const std::string& why) {
    msg::RankRecord& rank = record_.ranks[number];
    ++rank.crashes;
    if (!goes_on_without_one() || rank.crashes >= sight_.spec.crash_limit) {
      return end_launch(number, GangSetback::loss, why);
    }
    rank.incarnation = 0;
    say(fmt::format("rank {} {}", number, why));
  }

  /// A command's ranks often fail because a peer has gone, and before anybody knows that it has. So
  /// the cause is settled only when all have ended, and the gravest counts.
  void end_launch(std::uint32_t number, GangSetback setback, const std::string& why) {
    record_.ranks[number].incarnation = 0;
    record_.running = false;
    if (setback == GangSetback::lapse) {
      lapse(number);
      if (record_.setback > setback) say(fmt::format("rank {} cannot go on: {}", number, why));
    }
    if (setback <= record_.setback) return;
    record_.setback = setback;
    record_.failed_rank = number;
    record_.why = shortened(why, gang_settings.max_why_bytes);
  }

  void close_launch() {
    const GangSetback setback = std::exchange(record_.setback, GangSetback::none);
    const std::uint32_t number = record_.failed_rank;
    const msg::JobSpec& spec = sight_.spec;
    if (setback == GangSetback::failure) {
      if (++record_.failures >= spec.attempts) {
        plan_.results = results_of_failure(record_, sight_, record_.why);
        return;
      }
      ++record_.attempts;
      return say(fmt::format("rank {} failed: {}", number, record_.why));
    }
    record_.failed_value = 0;
    if (setback == GangSetback::lapse) {
      return say(fmt::format("rank {} cannot go on: {}", number, record_.why));
    }
    say(fmt::format("rank {} {}", number, record_.why));
    if (setback != GangSetback::loss) return;
    ++record_.crashes;
    if (std::max(record_.crashes, record_.ranks[number].crashes) >= spec.crash_limit) {
      plan_.results = results_of_failure(
          record_, sight_, fmt::format("it {} (--crash-limit {})", record_.why, spec.crash_limit));
    }
  }

  /// What a rank could not start from is of no use to the others.
  void lapse(std::uint32_t number) {
    if (sight_.spec.programs.empty() ||
        spoils_coordinated(record_.ranks[number], sight_.ranks[number].checkin.lapse)) {
      drop_checkpoints(record_);
    }
  }

  void seat(std::uint32_t number) {
    msg::RankRecord& rank = record_.ranks[number];
    rank.lease = sight_.ranks[number].lease;
    rank.member = sight_.ranks[number].member;
    rank.incarnation = ++record_.last_id;
    rank.marked = 0;
    rank.marks.clear();
    ++rank.starts;
  }

  void revive(std::uint32_t number) {
    const msg::RankRecord& rank = record_.ranks[number];
    if (rank.incarnation != 0 || !sight_.ranks[number].is_ready()) return;
    seat(number);
    say(fmt::format("rank {} starts again on {}, from {}", number, name_of(rank.member),
                    rank.checkpoint.empty() ? "the beginning" : "its checkpoint"));
  }

  void launch() {
    const bool is_program = !sight_.spec.programs.empty();
    for (std::uint32_t number = 0; number < record_.ranks.size(); ++number) {
      seat(number);
      if (is_program) return_to_coordinated(record_.ranks[number]);
    }
    record_.running = true;
    record_.why.clear();
    record_.master_address = host_in(sight_.first_address);
    record_.master_port = sight_.ranks.front().checkin.port;
    if (++record_.launch == 1) return;
    std::string origin = is_program ? "their coordinated checkpoint"
                                    : fmt::format("checkpoint {}", record_.checkpoint_name);
    const auto is_fresh = [](const msg::RankRecord& rank) { return rank.checkpoint.empty(); };
    if (std::all_of(record_.ranks.begin(), record_.ranks.end(), is_fresh)) origin = "the beginning";
    say(fmt::format("all ranks start again from {}", origin));
  }

  GangPlan plan_;
  msg::GangRecord& record_ = plan_.record;
  const GangSight& sight_;
  std::uint64_t wall_ms_;
};

}  // namespace

GangPlan plan_gang(const msg::GangRecord& last, const GangSight& sight, std::uint64_t wall_ms) {
  return GangPlanner{last, sight, wall_ms}.run();
}

msg::GangOrders orders_for(const msg::GangRecord& record, const GangSight& sight,
                           std::uint32_t rank) {
  msg::GangOrders orders{
      .term = sight.term,
      .launch = record.launch,
      .running = record.running,
      .attempt = record.attempts,
      .own = {rank < record.ranks.size() ? record.ranks[rank] : msg::RankRecord{}}};
  // The newest shows the rank whether its last one was taken.
  std::vector<msg::RankCheckpoint>& marks = orders.own.front().marks;
  if (!marks.empty()) marks.erase(marks.begin(), std::prev(marks.end()));
  orders.own.front().coordinated_script.clear();
  if (!record.running) return orders;
  orders.master_address = record.master_address;
  orders.master_port = record.master_port;
  orders.places.reserve(record.ranks.size());
  for (const msg::RankRecord& other : record.ranks) {
    orders.places.emplace_back(other.lease, other.member, other.incarnation);
  }
  return orders;
}

void add_event(msg::GangRecord& record, std::string text, std::uint64_t wall_ms) {
  auto& events = record.events;
  const std::uint64_t serial = events.empty() ? 1 : events.back().serial + 1;
  if (events.size() >= gang_settings.max_events) events.erase(events.begin());
  events.push_back({.serial = serial, .wall_ms = wall_ms, .text = std::move(text)});
}

void stand_down(msg::GangRecord& record) {
  record.running = false;
  record.setback = GangSetback::none;
  for (msg::RankRecord& rank : record.ranks) {
    rank.incarnation = 0;
    rank.marks.clear();
  }
}

void drop_checkpoints(msg::GangRecord& record) {
  for (msg::RankRecord& rank : record.ranks) {
    rank.checkpoint.clear();
    rank.coordinated.clear();
    rank.coordinated_script.clear();
    rank.marks.clear();
  }
  record.coordinated_at = 0;
}

}  // namespace mesh
