// Holds the time of a job of very uneven items, on uneven members, against a lower bound.
#include <algorithm>
#include <cmath>

#include "scenarios/script_jobs.hpp"
#include "schema/job_book.hpp"

namespace mesh::sim {
namespace {

struct UnevenSettings {
  /// On the fastest member. The longest item takes a thousand times that.
  std::uint64_t shortest_us = 1000;
  double slowest = 10;
  /// Nobody knows an item's length before it has run, so the longest may start last on the slowest
  /// member, and take 10 s. This is twenty times that.
  Duration ideal = 200s;
  double most_over = 0.05;
};
constexpr UnevenSettings uneven_settings;

/// Sees when the last result is committed, and counts the starts.
class FinishLine final : public Observer {
 public:
  explicit FinishLine(World& world) : world_(world) { world.watch(*this); }
  ~FinishLine() override { world_.unwatch(*this); }
  FinishLine(const FinishLine&) = delete;
  FinishLine& operator=(const FinishLine&) = delete;

  void on_item_start(const ItemRun& /*run*/) override { ++starts; }
  void on_step(const Step& step) override {
    const auto advanced = step.mail.payload.as<msg::JobAdvanced>();
    if (advanced && advanced->over && !crossed) crossed = step.time;
  }

  std::uint64_t starts = 0;
  std::optional<Instant> crossed;

 private:
  World& world_;
};

/// Spaces the speeds evenly on a logarithmic scale, in a seeded order. Returns how many CPUs of the
/// fastest member the fleet is worth.
double spread_speeds(World& world) {
  std::vector<Host*> hosts;
  for (auto& [id, host] : world.hosts()) {
    hosts.push_back(&host);
    std::swap(hosts.back(), hosts.at(world.random().below(hosts.size())));
  }
  const double steps = std::max(static_cast<double>(hosts.size()) - 1, 1.0);
  double worth = 0;
  double step = 0;
  for (Host* host : hosts) {
    host->slowness = std::pow(uneven_settings.slowest, step / steps);
    worth += host->record.host.front().cpus / host->slowness;
    step += 1;
  }
  return worth;
}

double seconds_of_work(const Items& items) {
  Duration work{};
  for (std::uint64_t position = 0; position < items.count; ++position) {
    work += items.length(position);
  }
  return to_seconds(work);
}

}  // namespace

void uneven(const Stage& stage) {
  constexpr std::uint64_t skews = 5;
  constexpr std::uint64_t sample = 10'000;
  const double worth = spread_speeds(stage.world);
  Items items{.seed = stage.world.random().next(),
              .length_us = uneven_settings.shortest_us,
              .skew = static_cast<Skew>(1 + (stage.seed + skews - 1) % skews),
              .count = sample};
  items.count = static_cast<std::uint64_t>(to_seconds(uneven_settings.ideal) * worth * sample /
                                           seconds_of_work(items));
  // No schedule beats every CPU working from the submit to the end, with nothing to pay for.
  const double bound_s = seconds_of_work(items) / worth;

  FinishLine line(stage.world);
  const Instant submitted = stage.world.now();
  const JobId job = submit_items(stage, {}, items.count, items);
  stage.await([&] { return line.crossed.has_value(); }, 100 * uneven_settings.ideal,
              "the job does not end");
  if (!line.crossed) return;
  const double over = to_seconds(*line.crossed - submitted) / bound_s - 1;
  stage.figures["% over the bound"] = 100 * over;
  stage.expect(view_of(stage, job).done == items.count, "not every item has a result");
  stage.expect(line.starts == items.count, "an item has run twice");
  stage.expect(over <= uneven_settings.most_over,
               fmt::format("the job took {:.1f}% longer than the bound", 100 * over));
}

}  // namespace mesh::sim
