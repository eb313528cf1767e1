// Runs jobs on the card, and compares what they give with what the CPU gives.
#include <png.h>

#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>

#include "checks.hpp"
#include "gpu/compiler.hpp"

namespace mesh::selftest {
namespace {

/// Large enough that the values on the way need more than 32 bits.
constexpr std::uint64_t first_large_number = 1'000'000'000'000;

struct Results {
  std::map<std::uint64_t, std::int64_t> values;
  /// With their reasons.
  std::map<std::uint64_t, std::string> failures;
};

Result<Results> run_job(TrialFleet& fleet, const Words& options, int code = 0) {
  const auto submitted = fleet.mesh(Words{"submit"} + options);
  if (!submitted) return submitted.error();
  const std::string job = lines_of(*submitted).at(0);
  if (const auto ended = fleet.mesh({"wait", job}, code); !ended) {
    return fleet.give_up(ended.error(), job);
  }
  const auto lines = fleet.mesh({"results", job, "--json"});
  if (!lines) return lines.error();
  Results results;
  for (const std::string& line : lines_of(*lines)) {
    const auto row = nlohmann::json::parse(line);
    if (row.at("status") == "ok") {
      results.values[row.at("item")] = row.at("result");
    } else {
      results.failures[row.at("item")] = row.at("why");
    }
  }
  return results;
}

Result<> compare(const Results& card, const std::map<std::uint64_t, std::int64_t>& expected) {
  for (const auto& [item, value] : expected) {
    const auto found = card.values.find(item);
    if (found == card.values.end()) return failure("item {} has no result from the GPU", item);
    if (found->second == value) continue;
    return failure("item {} is {} on the GPU, and {} on the CPU", item, found->second, value);
  }
  return {};
}

/// What examples/faulty.cu gives.
std::map<std::uint64_t, std::int64_t> tripled_up_to(std::uint64_t last) {
  std::map<std::uint64_t, std::int64_t> values;
  for (std::uint64_t item = 1; item <= last; ++item) {
    values[item] = static_cast<std::int64_t>(3 * item + 1);
  }
  return values;
}

Result<Bytes> read_picture(const std::string& path) {
  png_image image{.version = PNG_IMAGE_VERSION};
  Bytes levels;
  if (::png_image_begin_read_from_file(&image, path.c_str()) != 0) {
    image.format = PNG_FORMAT_RGB;
    levels.resize(PNG_IMAGE_SIZE(image));
    if (::png_image_finish_read(&image, nullptr, levels.data(), 0, nullptr) != 0) return levels;
  }
  return failure("cannot read the picture: {}", std::data(image.message));
}

Result<Bytes> render_with(Trial& trial, const std::string& program) {
  const std::string file = trial.fleet.path(program + ".png");
  const auto made = trial.fleet.mesh({"run", "--program", trial.example(program), "--image", file,
                                      "--setup", std::string{trial.sizes.picture}, "-a",
                                      fmt::format("0-{}", trial.sizes.picture_items - 1)});
  return made ? read_picture(file) : made.error();
}

}  // namespace

Result<Finding> check_collatz(Trial& trial) {
  const std::uint64_t half = trial.sizes.collatz_items / 2;
  const std::string items =
      fmt::format("1-{},{}-{}:7", half, first_large_number, first_large_number + 7 * (half - 1));
  const auto cpu = run_job(trial.fleet, {"-a", items, "--program", trial.example("collatz.so")});
  if (!cpu) return cpu.error();
  if (cpu->values.size() != 2 * half) {
    return failure("the CPU gave {} results for {} items", cpu->values.size(), 2 * half);
  }
  const auto gpu =
      run_job(trial.fleet, {"-a", items, "--program", trial.example("collatz.fatbin")});
  if (!gpu) return gpu.error();
  if (const auto same = compare(*gpu, cpu->values); !same) return same.error();
  return Finding{fmt::format("{} values equal the CPU's", cpu->values.size())};
}

Result<Finding> check_render(Trial& trial) {
  const auto cpu = render_with(trial, "render.so");
  if (!cpu) return cpu.error();
  const auto gpu = render_with(trial, "render.fatbin");
  if (!gpu) return gpu.error();
  if (gpu->size() != cpu->size()) return failure("the two pictures differ in size");
  if (*gpu == *cpu) return Finding{"the picture is identical to the CPU's"};
  double sum = 0;
  int largest = 0;
  for (std::size_t at = 0; at < cpu->size(); ++at) {
    const int difference = std::abs(int{(*gpu)[at]} - int{(*cpu)[at]});
    sum += difference;
    largest = std::max(largest, difference);
  }
  const double mean = sum / static_cast<double>(cpu->size());
  std::string text = fmt::format(
      "the picture is not identical to the CPU's: it differs by {:.3f} of 255 levels on average, "
      "where {} is allowed, and by {} at most",
      mean, settings.picture_tolerance, largest);
  if (mean > settings.picture_tolerance) return failure("{}", text);
  return Finding{std::move(text)};
}

Result<Finding> check_source(Trial& trial) {
  // Without --op, no item of it faults.
  const std::string path = trial.example("faulty.cu");
  const auto program = gpu::gather_program(path);
  if (!program) return program.error();
  if (const auto compiled = gpu::compile_for_any_card(*program);
      !compiled && compiled.error().cause == gpu::Cause::unsupported) {
    return Finding{.text = compiled.error().why, .skipped = true};
  }
  const std::uint64_t last = trial.sizes.faulty_items;
  const auto gpu = run_job(trial.fleet, {"-a", fmt::format("1-{}", last), "--program", path});
  if (!gpu) return gpu.error();
  if (const auto same = compare(*gpu, tripled_up_to(last)); !same) return same.error();
  return Finding{fmt::format("a .cu file was compiled, and its {} values are right", last)};
}

Result<Finding> check_fault(Trial& trial) {
  const std::uint64_t last = trial.sizes.faulty_items;
  const std::uint64_t guilty = last * 5 / 8;
  const auto gpu = run_job(trial.fleet,
                           {"-a", fmt::format("1-{}", last), "--op", std::to_string(guilty),
                            "--program", trial.example("faulty.fatbin")},
                           1);
  if (!gpu) return gpu.error();
  if (gpu->failures.size() != 1 || !gpu->failures.contains(guilty)) {
    return failure("only item {} should have failed, and {} did{}", guilty, gpu->failures.size(),
                   gpu->failures.empty()
                       ? ""
                       : fmt::format(", first item {}: {}", gpu->failures.begin()->first,
                                     gpu->failures.begin()->second));
  }
  auto expected = tripled_up_to(last);
  expected.erase(guilty);
  if (const auto same = compare(*gpu, expected); !same) return same.error();
  return Finding{
      fmt::format("of {} items only {} failed: {}", last, guilty, gpu->failures.at(guilty))};
}

}  // namespace mesh::selftest
