// The phases of a run: form the fleet, work under faults, heal, and check that all comes right.
#include "scenarios/scenario.hpp"

#include "checkers/grants.hpp"
#include "checkers/waits.hpp"
#include "scenarios/blobs_workload.hpp"
#include "scenarios/images_workload.hpp"
#include "scenarios/scripts.hpp"
#include "trace/recorder.hpp"

namespace mesh::sim {
namespace {

/// Longer than the longest job takes on one slot, with every hold-off waited out.
constexpr Duration time_to_recover = 30min;
/// Longer than faults keep a client from its submit, and short enough for collectors to act.
constexpr Duration upload_grace = 2min;
/// From this seed of each thousand on, members keep their larger values in segments.
constexpr std::uint64_t first_segmented_seed = 750;

std::vector<Harm> all_harms() {
  std::vector<Harm> harms;
  harms.reserve(harm_count);
  for (std::size_t i = 0; i < harm_count; ++i) harms.push_back(static_cast<Harm>(i));
  return harms;
}

/// Limits so small that a short run reaches the paths that take a real fleet gigabytes.
ConsensusSettings tight_limits(Random& random) {
  const auto few = [&](std::uint64_t most) { return Amount{1 + random.below(most), 1U << 20U}; };
  ConsensusSettings settings;
  settings.append = few(4);
  settings.window = {4 + random.below(16), 1U << 20U};
  settings.uncommitted = {16 + random.below(64), 1U << 20U};
  settings.apply_step = few(8);
  settings.memory_tail = few(8);
  settings.disk_tail = settings.min_compaction = few(4);
  settings.disk_tail_for_absent = {4 + random.below(16), 1U << 20U};
  settings.disk_tail_for_lagging = {32 + random.below(64), 1U << 20U};
  settings.page_bytes = 2000 + random.below(20'000);
  settings.fill_bytes = 1;
  settings.fill_pause = 100ms;
  settings.replace_after = random.between(2s, 10s);
  return settings;
}

class Run {
 public:
  explicit Run(const RunOptions& options) : options_(options), world_(options.seed) {
    if (options.onlooker != nullptr) world_.watch(*options.onlooker);
    world_.reloads = options.reloads;
    if (!options.trace_folder.empty()) {
      world_.taps_for = [this](const Host& host) { return Taps{start_recorder(host)}; };
    }
  }

  RunReport play() {
    form_fleet();
    if (const auto script = options_.scenario->script; script == nullptr) {
      work();
    } else if (!world_.failure()) {
      script({options_.seed, world_, consensus_, service_checkers_, services_, workload_, gangs_,
              figures_, options_.stopwatch});
    }
    recover();
    for (const auto& recorder : recorders_) recorder->stop();
    ProbeCounts probes = probes_.counts();
    service_checkers_.probes.count(probes);
    service_checkers_.lockstep_probes.count(probes);
    payloads_.count(probes);
    charges_.count(probes);
    gangs_.lives().count(probes);
    return {
        world_.failure(), world_.hash(), world_.timeline().steps(), world_.now().time_since_epoch(),
        probes,           figures_};
  }

 private:
  std::shared_ptr<Recorder> start_recorder(const Host& host) {
    auto recorder = std::make_shared<Recorder>(
        TraceSettings{.folder = options_.trace_folder + "/" + host.record.name,
                      .member = host.id(),
                      .name = host.record.name,
                      .incarnation = host.record.incarnation,
                      .max_segments = SIZE_MAX,
                      .measure_steps = false});
    if (const auto started = recorder->start(); !started) world_.fail(started.error().message);
    recorders_.push_back(recorder);
    return recorder;
  }

  void await(const std::function<bool()>& condition, Duration limit, std::string_view otherwise) {
    if (!world_.run_until(condition, limit)) {
      world_.fail(std::string{otherwise} + workload_.unfinished() + gangs_.unfinished());
    }
  }

  void form_fleet() {
    Random& random = world_.random();
    const std::optional<std::uint32_t> measured = options_.scenario->members;
    if (!measured && !random.one_in(4)) world_.consensus = tight_limits(random);
    world_.stores_in_segments = !measured && options_.seed % 1000 >= first_segmented_seed;
    // In most runs, jobs go dormant as they end or soon after, and leave memory at once.
    if (!measured && options_.seed % 4 != 0) {
      world_.dormancy = {.awake_jobs = options_.seed % 4 / 3, .recalled_jobs = 0};
    }
    constexpr std::array<std::uint32_t, 10> sizes{1, 2, 3, 3, 3, 4, 5, 5, 6, 9};
    const bool scripted = options_.scenario->script != nullptr;
    std::uint32_t picked = sizes.at(scripted ? 2 + random.below(5) : random.below(10));
    if (options_.scenario->work == Work::lockstep) picked = std::min(picked + 2, 7U);
    if (options_.scenario->script == lose_ranks) picked = 5;
    const std::uint32_t members = options_.members.value_or(measured.value_or(picked));
    world_.measures_load =
        scripted ? measured || options_.scenario->script == balance : random.one_in(2);
    const Work sort = options_.scenario->work;
    has_payloads_ =
        sort == Work::blobs || sort == Work::images ||
        (sort == Work::by_seed && !scripted && !options_.scenario->undisturbed && random.one_in(6));
    world_.blob_limits.grace = upload_grace;
    if (sort == Work::images) world_.blob_limits.grace = random.between(5s, 20s);
    if (has_payloads_ && sort != Work::images) blobs_.furnish();
    world_.add_member(2);
    if (measured) return form_in_two_waves(members);
    for (std::uint32_t i = 1; i < members; ++i) {
      world_.add_member(scripted ? 2 : static_cast<std::uint32_t>(random.below(5)));
    }
    // Half of the runs meet their first faults while the fleet is still forming.
    if (random.one_in(2) && !options_.scenario->undisturbed && !scripted) return;
    await([&] { return world_.hosts().size() == members && consensus_.caught_up(); }, 1min,
          "the fleet does not form");
    if (!scripted) return;
    const std::uint32_t voters = std::min(members - (members + 1) % 2, 5U);
    await([&] { return consensus_.seats().voters.size() == voters; }, 1min,
          "the voters are not seated");
  }

  /// First those that take the seats, and then all others at once.
  void form_in_two_waves(std::uint32_t members) {
    constexpr std::uint32_t seats = 7;
    for (const std::uint32_t wanted : {std::min(members, seats), members}) {
      // A member that is described while no load is measured has no cards, which nothing here uses.
      world_.measures_load = false;
      for (auto count = world_.hosts().size(); count < wanted; ++count) world_.add_member(2);
      world_.measures_load = true;
      const auto is_formed = [&] {
        const Seats& seated = consensus_.seats();
        return world_.hosts().size() == wanted && consensus_.caught_up() &&
               seated.voters.size() == std::min(wanted - (wanted + 1) % 2, 5U) &&
               seated.voters.size() + seated.standbys.size() == std::min(wanted, seats);
      };
      await(is_formed, 1min, "the fleet does not form");
    }
  }

  void furnish(Host& host) {
    Random& random = world_.random();
    host.background = static_cast<double>(random.below(random.one_in(4) ? 100 : 20)) / 100;
    host.noise = static_cast<double>(random.below(20)) / 100;
    host.when_busy = static_cast<msg::WhenBusy>(random.below(3));
  }

  void work() {
    Random& random = world_.random();
    const Work sort = options_.scenario->work;
    const bool is_free = sort == Work::by_seed && !has_payloads_;
    const bool has_gangs = sort == Work::gangs || (is_free && options_.seed % 6 == 5);
    const bool has_policy = sort == Work::policy ||
                            ((is_free || has_gangs) && options_.seed % 7 == 3) ||
                            (sort == Work::open && options_.seed % 3 == 0);
    // Services may keep for good the CPUs that a gang would need.
    const bool has_services =
        !has_payloads_ && !has_gangs &&
        (sort == Work::services || sort == Work::lockstep || random.one_in(has_policy ? 8 : 2));
    // Long enough for permits and graces to run out, and for a cool-down to pass.
    const bool is_long = (has_services || has_payloads_) && random.one_in(4);
    const Duration span = random.between(5s, 25s) * (is_long ? 4 : 1);
    std::vector<Harm> mix;
    const std::uint64_t one_in = 1 + random.below(3);
    for (const Harm harm : options_.scenario->harms) {
      if (random.one_in(one_in)) mix.push_back(harm);
    }
    for (auto& [id, host] : world_.hosts()) furnish(host);
    const bool has_group = sort == Work::lockstep || (!has_policy && options_.seed % 3 == 2);
    if (sort == Work::open || options_.seed % 5 == 1) workload_.include_open_jobs();
    if (has_services) services_.start(span, has_group);
    if (has_policy) {
      workload_.start_in_lab(span, has_services);
    } else if (sort == Work::images) {
      images_.start(span);
    } else if (has_payloads_) {
      blobs_.start(span);
    } else if (sort == Work::open || (!has_services && !has_gangs) || random.one_in(2)) {
      workload_.start(span);
    }
    if (has_gangs) gangs_.start(span, has_policy);
    faults_.start(std::move(mix), random.between(200ms, 2s) * (is_long ? 4 : 1), is_long);
    world_.run_until([] { return false; }, span + 1ms);
  }

  void conclude_work() {
    blobs_.conclude();
    images_.conclude();
    workload_.conclude();
    gangs_.conclude();
    services_.conclude();
    await([&] { return workload_.concluded(); }, time_to_recover,
          "after the faults have healed, not every job ends");
  }

  void recover() {
    faults_.heal();
    // A script that measures has seen its one job to the end.
    if (!options_.scenario->members) conclude_work();
    await([&] { return grants_.all_returned(); }, 1min, "a lease or a slot is never given back");
    await([&] { return consensus_.caught_up() && consensus_.replicas_agree(); }, 1min,
          "the replicas do not come to hold the same rows");
    if (options_.scenario->undisturbed && (consensus_.terms_led() > 1 || runs_.any_written_off())) {
      world_.fail("an election was held, or a member given up, with no fault to call for it");
    }
  }

  RunOptions options_;
  std::vector<std::shared_ptr<Recorder>> recorders_;
  World world_;
  Consensus consensus_{world_};
  Probes probes_{world_, consensus_};
  ItemRuns runs_{world_};
  Grants grants_{world_};
  Charges charges_{world_, runs_};
  Waits waits_{world_, charges_};
  ServiceCheckers service_checkers_{world_};
  Payloads payloads_{world_, runs_};
  BlobsWorkload blobs_{world_, consensus_, payloads_};
  ImagesWorkload images_{world_, runs_, payloads_};
  JobsWorkload workload_{world_, runs_};
  ServicesWorkload services_{world_, service_checkers_, workload_};
  GangsWorkload gangs_{world_, workload_};
  Faults faults_{world_, consensus_};
  Figures figures_;
  bool has_payloads_ = false;
};

}  // namespace

const std::vector<Scenario>& scenarios() {
  static const std::vector<Scenario> all{
      {"mixed", "any mix of all faults", all_harms()},
      {"strained",
       "delays, broken connections, slow disks, crawling workers and wrong clocks, none of which "
       "may cause an election or a loss",
       {Harm::delay, Harm::reset, Harm::slow_disk, Harm::crawl, Harm::clock_drift,
        Harm::clock_jump},
       true},
      {"crashes",
       "members that are killed, stopped or lose power",
       {Harm::kill, Harm::stop, Harm::power_cut, Harm::power_cut_of_all, Harm::slow_disk}},
      {"partitions",
       "partitions, delays and pauses",
       {Harm::partition, Harm::one_way_partition, Harm::delay, Harm::reset, Harm::pause,
        Harm::stall}},
      {"churn",
       "members that join, leave and are lost",
       {Harm::join, Harm::leave, Harm::power_cut, Harm::partition, Harm::slow_disk}},
      {"services", "any mix of all faults, always with services", all_harms(), false,
       Work::services},
      {"lockstep", "any mix of all faults, always with a lockstep group", all_harms(), false,
       Work::lockstep},
      {"blobs", "any mix of all faults, with payloads, quotas and disks that lose files",
       all_harms(), false, Work::blobs},
      {"images", "any mix of all faults, with tiles that must each be in their picture once",
       all_harms(), false, Work::images},
      {"policy", "any mix of all faults, with users, queues, limits and a job that never ends",
       all_harms(), false, Work::policy},
      {"gangs", "any mix of all faults, with gangs of commands and of programs", all_harms(), false,
       Work::gangs},
      {"open", "any mix of all faults, with open jobs that several clients add to and close",
       all_harms(), false, Work::open},
      {"planned",
       "services under clean stops, owners and strain, none of which may lose any state",
       {Harm::stop, Harm::owner, Harm::delay, Harm::reset, Harm::slow_disk, Harm::clock_drift},
       false,
       Work::services},
      {.name = "lose-source", .summary = "a move whose source is lost", .script = lose_source},
      {.name = "lose-target", .summary = "a move whose target is lost", .script = lose_target},
      {.name = "lose-leader", .summary = "a move whose leader is lost", .script = lose_leader},
      {.name = "lose-ranks",
       .summary =
           "a program's gang that loses a leader and two members, and restarts only their ranks",
       .script = lose_ranks},
      {.name = "balance",
       .summary = "minutes of noisy load with no flapping, then an overload or an owner",
       .undisturbed = true,
       .script = balance},
      {.name = "absent-member",
       .summary = "a member that dies, or is still joining, as work is sent to it",
       .script = absent_member},
      {.name = "fair-split",
       .summary = "two users with the weights 3 and 1, who must come within 5% of that",
       .undisturbed = true,
       .script = fair_split},
      {.name = "wide-job",
       .summary = "a wide job that narrow ones must not starve, and may backfill around",
       .undisturbed = true,
       .script = wide_job},
      {.name = "large-fleet",
       .summary = "1,000 members that must keep 95% busy, also when a tenth of them are lost",
       .script = large_fleet,
       .members = 1000},
      {.name = "uneven",
       .summary = "items that differ 1,000-fold on members that differ 10-fold, within 5% of the "
                  "best time",
       .undisturbed = true,
       .script = uneven,
       .members = 12},
  };
  return all;
}

RunReport run_scenario(const RunOptions& options) {
  return Run(options).play();
}

}  // namespace mesh::sim
