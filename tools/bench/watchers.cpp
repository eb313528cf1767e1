// What people who watch a job cost it.
#include <fmt/core.h>

#include <future>
#include <memory>
#include <set>
#include <stdexcept>

#include "benchmark.hpp"
#include "harness/web.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct WatcherSettings {
  int watchers = 10;
  /// Five seconds on two cores, which is twenty refreshes.
  std::uint64_t items = 10'000;
  const char* item_time = "1ms";
  double target_percent = 3;
};
constexpr WatcherSettings watcher_settings;

/// Held, so that the watchers are in place before its time begins.
std::string submit_held(Fleet& fleet) {
  return fleet.submit({"--hold", "--array", fmt::format("1-{}", watcher_settings.items),
                       "--program", test::example("spin"), "--setup", watcher_settings.item_time});
}

double seconds_to_run(Fleet& fleet, const std::string& id) {
  const double seconds = seconds_of([&] {
    succeed(fleet.client({"release", id}));
    succeed(fleet.client({"wait", id}));
  });
  verify_counts(fleet, id, watcher_settings.items);
  return seconds;
}

/// The first watch is the job's.
std::unique_ptr<test::Stream> open_stream(const test::Site& site, const std::string& id) {
  const Words routes{"jobs/" + id, "jobs/" + id + "/leases", "overview", "members", "jobs",
                     "events"};
  auto stream = std::make_unique<test::Stream>(site, routes);
  for (std::size_t watch = 0; watch < routes.size(); ++watch) {
    const test::Json first = stream->await(watch);
    if (first.has("error")) throw std::runtime_error(routes[watch] + ": " + first.dump());
  }
  return stream;
}

/// Reads until the job is done. Returns at how many stages it saw the job under way.
std::size_t follow(test::Stream& stream) {
  std::set<std::int64_t> stages;
  stream.await(0, [&](const test::Json& job) {
    if (job["state"].text() == "running") stages.insert(job["done"].number());
    return job["state"].text() == "done";
  });
  return stages.size();
}

double watched_seconds(Fleet& fleet, Samples& refreshes) {
  const std::string id = submit_held(fleet);
  const test::Web web(fleet);
  std::vector<std::future<std::size_t>> watchers;
  watchers.reserve(watcher_settings.watchers);
  for (int count = 0; count < watcher_settings.watchers; ++count) {
    watchers.push_back(std::async(std::launch::async,
                                  [stream = open_stream(web, id)] { return follow(*stream); }));
  }
  const double seconds = seconds_to_run(fleet, id);
  for (auto& watcher : watchers) {
    const std::size_t stages = watcher.get();
    if (stages < 2) throw std::runtime_error("a watcher did not see the job advance");
    refreshes.add(static_cast<double>(stages));
  }
  return seconds;
}

}  // namespace

Rows watchers_cost(int repeats) {
  Fleet fleet;
  add_three_members(fleet);
  Samples refreshes;
  const std::vector<Samples> seconds =
      interleave(repeats, {[&] { return watched_seconds(fleet, refreshes); },
                           [&] { return seconds_to_run(fleet, submit_held(fleet)); }});
  const double percent = 100 * (seconds[0].median() / seconds[1].median() - 1);
  return {
      {.work = fmt::format("spin.so, three members, {} watchers", watcher_settings.watchers),
       .figure = fmt::format("{:.2f} s", seconds[0].median()),
       .baseline = fmt::format("{:.2f} s (unwatched)", seconds[1].median()),
       .ratio = fmt::format("costs {:.1f}%", percent),
       .target = fmt::format("under {}%", watcher_settings.target_percent),
       .holds = percent < watcher_settings.target_percent,
       .note = fmt::format("watched {} s, unwatched {} s; each watcher saw {} stages of the job",
                           seconds[0].range(), seconds[1].range(), refreshes.range())}};
}

}  // namespace mesh::bench
