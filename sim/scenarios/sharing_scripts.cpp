// Stories of jobs that must get their turn: on a member that goes, by a weight, or though wide.
#include <algorithm>

#include "scenarios/script_jobs.hpp"
#include "schema/policy_book.hpp"

namespace mesh::sim {
namespace {

constexpr std::uint64_t endless = 1'000'000'000;

JobId submit(const Stage& stage, msg::JobSpec spec, std::uint64_t items, Duration length) {
  return submit_items(stage, std::move(spec), items,
                      {.seed = stage.world.random().next(), .length_us = to_ms(length) * 1000});
}

void share_fairly(const Stage& stage) {
  const msg::Policy policy{.guests = {{}},
                           .default_queue = "all",
                           .queues = {{.name = "all",
                                       .order = msg::QueueOrder::fair_share,
                                       .weights = {{.names = {"ada"}, .weight = 3}}}}};
  ask<msg::PolicyApplied>(stage, msg::ApplyPolicy{.policy = {policy}});
}

/// Sees what really runs, for as long as it lives.
class Timekeeper final : public Observer {
 public:
  explicit Timekeeper(World& world) : world_(world) { world.watch(*this); }
  ~Timekeeper() override { world_.unwatch(*this); }
  Timekeeper(const Timekeeper&) = delete;
  Timekeeper& operator=(const Timekeeper&) = delete;

  void on_item_start(const ItemRun& run) override {
    started_[{run.job, run.position}] = world_.now();
  }
  void on_item_end(const ItemRun& run, Ending /*ending*/) override {
    if (const auto start = started_.extract({run.job, run.position})) {
      cpu_s[run.job] += to_seconds(world_.now() - start.mapped()) * run.cpus;
    }
  }
  void on_step(const Step& step) override {
    step.each_sent<msg::LeaseStart>([&](const Address&, const msg::LeaseStart& start) {
      if (const auto act = std::exchange(on_grant, {})) act(start.holder);
    });
  }

  std::map<JobId, double> cpu_s;
  /// Called once.
  std::function<void(MemberId)> on_grant;

 private:
  World& world_;
  std::map<std::pair<JobId, std::uint64_t>, Instant> started_;
};

}  // namespace

void absent_member(const Stage& stage) {
  World& world = stage.world;
  Timekeeper keeper(world);
  const bool is_new = stage.seed % 2 == 0;
  const std::size_t members = world.hosts().size();
  if (is_new) {
    world.add_member(2);
    stage.await([&] { return world.hosts().size() > members; }, 1min, "a member is not admitted");
  }
  const auto last = world.hosts().rbegin();
  Host& chosen = (last->first == stage.consensus.leader() ? std::next(last) : last)->second;
  const Power fate = stage.seed / 2 % 2 == 0 ? Power::killed : Power::off;
  const auto strike = [&world, &chosen, fate] { world.crash(chosen, fate); };
  // Before it has announced itself, or with the grant on its way.
  if (is_new && stage.seed / 4 % 2 == 0) {
    strike();
  } else {
    keeper.on_grant = [&](MemberId) {
      world.timeline().after(world.random().between(0us, 300us), strike);
    };
  }
  const JobId job = submit(stage, {.on = {chosen.record.name}}, 1, 1s);
  stage.await([&] { return !chosen.has_process(); }, 1min, "the chosen member is sent no work");
  stage.pass(10s);
  const msg::JobView waiting = view_of(stage, job);
  const auto says = [&](const char* words) {
    return waiting.waiting.find(words) != std::string::npos;
  };
  stage.expect(waiting.state == msg::JobState::pending &&
                   (says("1 member: lost") || says("1 member: joining")),
               "the job does not say that its member is away: " + waiting.waiting);
  if (!world.failure()) world.start(chosen);
  await_done(stage, job, 20s, "the job does not run once its member is there");
}

void fair_split(const Stage& stage) {
  Random& random = stage.world.random();
  share_fairly(stage);
  const auto any_length = [&] {
    return random.between(20ms, 80ms) * (1U << (2 * random.below(4)));
  };
  const Duration adas_length = any_length();
  const Duration bobs_length = any_length();
  const auto any_width = [&] { return random.one_in(4) ? 2U : 1U; };
  const JobId adas = submit(stage, {.cpus = any_width(), .user = "ada"}, endless, adas_length);
  const JobId bobs = submit(stage, {.cpus = any_width(), .user = "bob"}, endless, bobs_length);
  Timekeeper keeper(stage.world);
  const Duration longest = std::max(adas_length, bobs_length);
  stage.pass(30s + 100 * longest);
  const double part = keeper.cpu_s[bobs] / (keeper.cpu_s[adas] + keeper.cpu_s[bobs]);
  stage.expect(std::abs(part / 0.25 - 1) <= 0.05,
               fmt::format("with a weight of 1 against 3, a user has had {:.1f}%", part * 100));
  for (const char* user : {"eve", "bob"}) {
    await_done(stage, submit(stage, {.user = user}, 1, 10ms), 2s + 4 * longest,
               "a short job waits behind endless ones");
  }
  for (const JobId job : {adas, bobs}) ask<msg::JobChanged>(stage, msg::CancelJob{.job = job});
}

void wide_job(const Stage& stage) {
  Random& random = stage.world.random();
  const bool is_fair = random.one_in(2);
  if (is_fair) share_fairly(stage);
  const std::string user = is_fair ? "ada" : "";
  const std::size_t members = stage.world.hosts().size();
  // One CPU of each member is taken for 10 to 30 s.
  const JobId slow = submit(stage, {.item_timeout_ms = 30'000, .user = user}, members, 20s);
  stage.pass(1s);
  // Its weight gives it a right to one member.
  const std::size_t kept = is_fair ? 1 : members;
  const JobId wide = submit(stage, {.cpus = 2, .user = is_fair ? "bob" : ""}, kept, 100ms);
  const JobId unbounded = submit(stage, {.user = user}, endless, 1min);
  const JobId brief = submit(stage, {.item_timeout_ms = 1500, .user = user}, endless, 1s);
  stage.pass(5s);
  stage.expect(view_of(stage, brief).done >= 2 * kept, "short work does not fill the gaps");
  stage.expect(view_of(stage, unbounded).shares.size() == members - kept,
               "long work takes what a wide job keeps");
  await_done(stage, wide, 30s, "a wide job is starved");
  for (const JobId job : {slow, unbounded, brief})
    ask<msg::JobChanged>(stage, msg::CancelJob{.job = job});
}

}  // namespace mesh::sim
