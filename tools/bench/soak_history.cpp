// Kept jobs are a program's and a command's in turn, and each has results of its own.
#include "soak_history.hpp"

#include <fmt/core.h>

#include <set>
#include <stdexcept>

namespace mesh::bench {
namespace {

struct SoakHistorySettings {
  /// Most are then too old for the members to have them in memory.
  std::size_t kept = 300;
  int added_in_a_round = 2;
  int read_in_a_round = 4;
  /// Beyond its time, for the elections and the sweep that a job may wait for.
  Duration forgetting = 30s;
};
constexpr SoakHistorySettings soak_history_settings;

bool is_kept_program(std::uint64_t serial) {
  return serial % 2 == 0;
}

std::uint64_t kept_items(std::uint64_t serial) {
  return 1 + serial % 101;
}

}  // namespace

SoakHistory::SoakHistory(Fleet& fleet, std::span<const std::int64_t> scrambled)
    : fleet_(fleet), scrambled_(scrambled) {
  while (kept_.size() < soak_history_settings.kept) submit_one();
  for (const KeptJob& job : kept_) fleet_.output({"wait", job.id});
}

void SoakHistory::submit_one() {
  const std::uint64_t serial = ++last_serial_;
  const Words work = is_kept_program(serial)
                         ? Words{"--array", fmt::format("1-{}", kept_items(serial)), "--program",
                                 test::example("scramble")}
                         : Words{"--", "echo", std::to_string(serial)};
  kept_.push_back({fleet_.submit(work), serial});
}

void SoakHistory::submit_kept() {
  for (int count = 0; count < soak_history_settings.added_in_a_round; ++count) submit_one();
}

void SoakHistory::check(const KeptJob& job) {
  fleet_.output({"wait", job.id});
  if (is_kept_program(job.serial)) {
    read_back(fleet_, job.id, kept_items(job.serial),
              [&](std::uint64_t item) { return scrambled_[item - 1]; });
  } else if (const std::string printed = fleet_.output({"logs", job.id});
             printed != fmt::format("{}\n", job.serial)) {
    throw std::runtime_error(
        fmt::format("job {} printed {} and not {}", job.id, printed, job.serial));
  }
}

void SoakHistory::check_round(std::mt19937& random) {
  for (std::size_t at = soak_history_settings.kept; at < kept_.size(); ++at) check(kept_[at]);
  for (int count = 0; count < soak_history_settings.read_in_a_round; ++count) {
    check(kept_[random() % kept_.size()]);
  }
  for (; kept_.size() > soak_history_settings.kept; kept_.pop_front()) {
    check(kept_.front());
    fleet_.output({"forget", kept_.front().id});
    doomed_.push_front({kept_.front().id, {}});
  }
  check_list();
}

void SoakHistory::expect_forgotten(const Words& ids, Duration forget_after) {
  const Instant gone_by =
      std::chrono::steady_clock::now() + forget_after + soak_history_settings.forgetting;
  for (const std::string& id : ids) doomed_.push_back({id, gone_by});
}

void SoakHistory::check_list() {
  const Instant asked = std::chrono::steady_clock::now();
  std::set<std::string> listed;
  for (const test::Json& row : fleet_.json({"jobs"}).elements()) listed.insert(row["id"].dump());
  for (const KeptJob& job : kept_) {
    if (!listed.contains(job.id)) throw std::runtime_error("job " + job.id + " is not listed");
  }
  for (; !doomed_.empty() && doomed_.front().gone_by < asked; doomed_.pop_front()) {
    const std::string& id = doomed_.front().id;
    if (listed.contains(id)) throw std::runtime_error("job " + id + " has not been forgotten");
    ++forgotten_;
  }
}

}  // namespace mesh::bench
