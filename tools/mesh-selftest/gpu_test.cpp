// Lists the cards, and runs every check and timing whether or not those before it passed.
#include "gpu_test.hpp"

#include <array>
#include <filesystem>

#include "base/units.hpp"
#include "client/local_member.hpp"
#include "gpu/discovery.hpp"
#include "gpu/driver.hpp"
#include "show/record.hpp"
#include "show/text.hpp"

namespace mesh::selftest {
namespace {

using cli::Record;
using cli::Records;

constexpr std::string_view model_of_the_double = "Test Double";
constexpr std::array needed_examples{"collatz.so",    "collatz.fatbin", "render.so",
                                     "render.fatbin", "faulty.fatbin",  "faulty.cu",
                                     "gpu_counter.so"};

/// As text, each line is printed as soon as it is known.
class Report {
 public:
  Report(cli::Console& console, bool json) : console_(console), json_(json) {}

  void list_cards(const msg::Host& host) {
    if (host.cuda_version != 0) cuda_ = gpu::version_text(host.cuda_version);
    for (const msg::Gpu& card : host.gpus) {
      cards_.push_back(
          {{"card", std::uint64_t{cards_.size()}},
           {"model", card.model},
           {"uuid", card.uuid},
           {"capability", fmt::format("{}.{}", card.capability / 10, card.capability % 10)},
           {"multiprocessors", std::uint64_t{card.multiprocessors}},
           {"mem_bytes", card.mem_bytes}});
    }
    if (!cards_.empty()) print(cli::to_table(cards_));
  }

  void choose(std::size_t card) {
    card_ = std::uint64_t{card};
    print(fmt::format("\nOn card {}, with a driver for CUDA {}:\n", card,
                      std::get<std::string>(cuda_)));
  }

  void add(std::string_view name, const Result<Finding>& found) {
    const char* status = !found ? "failed" : found->skipped ? "skipped" : "ok";
    const std::string& text = found ? found->text : found.error().message;
    failures_ += found ? 0 : 1;
    checks_.push_back(
        {{"name", std::string{name}}, {"status", std::string{status}}, {"detail", text}});
    print(fmt::format("{:<9}{:<15}{}\n", status, name, cli::printable(text)));
  }

  Finding note(const std::string& name, const Timing& timing) {
    const double ratio = timing.mesh_rate / timing.bare_rate;
    const bool met = ratio >= settings.target_ratio;
    timings_.push_back({{"name", name},
                        {"items", timing.items},
                        {"bare_rate", timing.bare_rate},
                        {"mesh_rate", timing.mesh_rate},
                        {"ratio", ratio},
                        {"target", settings.target_ratio},
                        {"meets_target", met},
                        {"start_up_s", to_seconds(timing.start_up)}});
    return {fmt::format(
        "{:.1f}% of a bare loop, {} the target of {:.0f}%: {:.4g} and {:.4g} items a second, after "
        "{:.2f} s to the first result",
        100 * ratio, met ? "which meets" : "BELOW", 100 * settings.target_ratio, timing.mesh_rate,
        timing.bare_rate, to_seconds(timing.start_up))};
  }

  /// `obstacle` is what kept the checks from being made, if anything.
  Result<int> finish(Result<> obstacle) {
    if (obstacle && failures_ > 0) obstacle = failure("{} of the checks failed", failures_);
    if (json_) {
      console_.print(cli::to_json(
          Record{{"ok", static_cast<bool>(obstacle)},
                 {"why", obstacle ? cli::Value{} : cli::Value{obstacle.error().message}},
                 {"cuda", cuda_},
                 {"cards", cards_},
                 {"card", card_},
                 {"checks", checks_},
                 {"timings", timings_}}));
    }
    return obstacle ? Result<int>{0} : obstacle.error();
  }

 private:
  void print(std::string_view text) {
    if (json_) return;
    console_.print(text);
    console_.flush();
  }

  cli::Console& console_;
  bool json_;
  cli::Value cuda_;
  cli::Value card_;
  Records cards_;
  Records checks_;
  Records timings_;
  unsigned failures_ = 0;
};

Result<std::string> find_examples() {
  const std::string installed = cli::beside_this_executable("../share/mesh/examples");
  const std::string folder =
      std::filesystem::path(cli::exists(installed) ? installed
                                                   : cli::beside_this_executable("../examples"))
          .lexically_normal();
  for (const char* name : needed_examples) {
    if (cli::exists(folder + "/" + name)) continue;
    return failure("{}/{} is missing; build mesh where the CUDA toolkit is installed", folder,
                   name);
  }
  return folder;
}

void time_all(Trial& trial, Duration lasting, Report& report) {
  const std::array<Workload, 2> workloads{
      {{"render", std::string{trial.sizes.timed_picture}, {"--image", "timed.png"}},
       {"collatz", "", {}}}};
  for (const Workload& workload : workloads) {
    const Result<Timing> timing = time_workload(trial, workload, lasting);
    Result<Finding> found = Finding{"both ran; the times of the driver's double mean nothing"};
    if (!timing) found = timing.error();
    if (timing && trial.shows_times) found = report.note(workload.name, *timing);
    report.add(workload.name + " speed", found);
  }
}

Result<> run_all(const GpuTest& test, const std::string& folder, Report& report) {
  msg::Host host;
  if (auto found = gpu::discover(host, {.helper = cli::beside_this_executable("mesh-worker")});
      !found) {
    return found;
  }
  report.list_cards(host);
  if (host.gpus.empty()) return failure("there is no GPU to test: {}", host.no_gpus);
  if (test.card >= host.gpus.size()) {
    return bad_input("--card: there is no card {}; choose from 0 to {}", test.card,
                     host.gpus.size() - 1);
  }
  const auto examples = find_examples();
  if (!examples) return examples.error();
  const msg::Gpu& card = host.gpus[test.card];
  report.choose(test.card);
  TrialFleet fleet(folder, card.uuid);
  if (auto founded = fleet.add(first_member); !founded) return founded;
  Trial trial{fleet, *examples, test.sizes, card.uuid, card.model != model_of_the_double};
  report.add("collatz", check_collatz(trial));
  report.add("render", check_render(trial));
  report.add("nvrtc", check_source(trial));
  report.add("fault", check_fault(trial));
  // Before any service shares the card.
  time_all(trial, test.timing, report);
  report.add("service", check_service(trial));
  return {};
}

}  // namespace

Result<int> run_gpu_test(const GpuTest& test, const std::string& folder, cli::Console& console) {
  Report report(console, test.json);
  return report.finish(run_all(test, folder, report));
}

}  // namespace mesh::selftest
