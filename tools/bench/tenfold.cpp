// Makes requests by the thousand, as clients of a member's socket.
#include "tenfold.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <stdexcept>

#include "client/client.hpp"
#include "schema/jobs.hpp"

namespace mesh::bench {
namespace {

struct BulkSettings {
  std::size_t connections = 32;
  /// With their names, the 3 KiB of a login shell.
  int variables = 50;
  std::size_t value_bytes = 48;
};
constexpr BulkSettings bulk_settings;

/// Makes requests 0 to `count` - 1, and gives their answers in that order.
template <class Answer>
std::vector<Answer> ask_in_bulk(const std::string& folder, std::size_t count,
                                const std::function<Payload(std::size_t)>& request) {
  std::vector<Answer> answers(count);
  const auto ask_share = [&](std::size_t first) {
    cli::Console console(STDOUT_FILENO, STDERR_FILENO);
    cli::Client client({.folder = {folder}}, console);
    for (std::size_t index = first; index < count; index += bulk_settings.connections) {
      auto answer = client.ask<Answer>(request(index));
      if (!answer) throw std::runtime_error(answer.error().message);
      answers[index] = std::move(*answer);
    }
  };
  std::vector<std::future<void>> shares;
  while (shares.size() < bulk_settings.connections) {
    shares.push_back(std::async(std::launch::async, ask_share, shares.size()));
  }
  for (auto& share : shares) share.get();
  return answers;
}

}  // namespace

Row tenfold_row(std::string work, const Samples& small, const Samples& large, double most) {
  const double ratio = large.median() / small.median();
  return {.work = std::move(work),
          .figure = fmt::format("{:.3f} s", large.median()),
          .baseline = fmt::format("{:.3f} s (a tenth)", small.median()),
          .ratio = fmt::format("{:.2f} x", ratio),
          .target = fmt::format("at most {} x", most),
          .holds = ratio <= most,
          .note = fmt::format("{} s, a tenth {} s", large.range(), small.range())};
}

std::vector<JobId> submit_jobs(Fleet& fleet, const std::string& via, std::size_t count, bool held) {
  msg::JobSpec spec{.segments = {{1, 1, 1}},
                    .cwd = fleet.scratch().path(),
                    .env = {"PATH=/usr/bin:/bin"},
                    .forget_after_ms = to_ms(30 * 24h),
                    .cpus_unsaid = true};
  spec.command = {"true"};
  spec.hold = held;
  for (int index = 1; index < bulk_settings.variables; ++index) {
    spec.env.push_back(fmt::format("VARIABLE_{}={:x<{}}", index, "", bulk_settings.value_bytes));
  }
  const msg::SubmitJob submit{.spec = encode(spec).copy()};
  std::vector<JobId> jobs;
  for (const msg::Submitted& submitted : ask_in_bulk<msg::Submitted>(
           fleet.folder(via), count, [&](std::size_t /*index*/) { return Payload{submit}; })) {
    jobs.push_back(submitted.job);
  }
  return jobs;
}

void cancel_jobs(Fleet& fleet, const std::string& via, const std::vector<JobId>& jobs) {
  ask_in_bulk<msg::JobChanged>(fleet.folder(via), jobs.size(), [&](std::size_t index) {
    return Payload{msg::CancelJob{.job = jobs[index]}};
  });
}

void forget_jobs(Fleet& fleet, const std::string& via, const std::vector<JobId>& jobs) {
  ask_in_bulk<msg::JobChanged>(fleet.folder(via), jobs.size(), [&](std::size_t index) {
    return Payload{msg::ForgetJob{.job = jobs[index]}};
  });
}

std::size_t jobs_in_state(Fleet& fleet, const std::string& via, const std::string& state) {
  return static_cast<std::size_t>(
      std::ranges::count_if(fleet.json({"jobs"}, via).elements(),
                            [&](const test::Json& job) { return job["state"].text() == state; }));
}

}  // namespace mesh::bench
