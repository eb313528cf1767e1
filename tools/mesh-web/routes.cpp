// The table of routes, and their parameters.
#include "routes.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "show/text.hpp"
#include "watch/readings.hpp"

namespace mesh::web {
namespace {

using cli::Reading;

constexpr std::uint64_t max_limit = 1000;
constexpr std::uint64_t default_failures = 20;
constexpr std::uint64_t default_decisions = 50;
constexpr std::size_t quoted_bytes = 80;

std::optional<std::uint64_t> whole_number(std::string_view text) {
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  return parsed.ec == std::errc{} && parsed.ptr == end ? std::optional{value} : std::nullopt;
}

/// Hands out each parameter once, and keeps the first mistake.
class Parameters {
 public:
  explicit Parameters(const Target& target) : left_(target.parameters) {}

  std::string text(std::string_view name) {
    const auto found = std::find_if(left_.begin(), left_.end(),
                                    [&](const auto& one) { return one.first == name; });
    if (found == left_.end()) return {};
    std::string value = std::move(found->second);
    left_.erase(found);
    return value;
  }

  std::optional<std::uint64_t> number(std::string_view name, std::uint64_t least = 0,
                                      std::uint64_t most = INT64_MAX) {
    const std::string given = text(name);
    if (given.empty()) return std::nullopt;
    const auto value = whole_number(given);
    if (value && *value >= least && *value <= most) return value;
    if (mistake_) return std::nullopt;
    mistake_ = bad_input("{}: '{}' is not a whole number from {} to {}", name,
                         cli::shortened(given, quoted_bytes), least, most);
    return std::nullopt;
  }

  std::uint64_t limit(std::uint64_t fallback) {
    return number("limit", 1, max_limit).value_or(fallback);
  }

  Result<> check() const {
    if (mistake_) return *mistake_;
    if (left_.empty()) return {};
    return bad_input("the parameter '{}' is repeated, or is not one of this route's",
                     cli::shortened(left_.front().first, quoted_bytes));
  }

 private:
  std::vector<std::pair<std::string, std::string>> left_;
  std::optional<Error> mistake_;
};

template <class Read, class... Arguments>
Query json_of(Read read, const Arguments&... arguments) {
  return {[=](const Reading& from) {
    const Result<cli::Record> record = read(from, arguments...);
    return record ? Reply{.body = cli::to_json(*record)} : refusal(record.error());
  }};
}

template <class Read, class... Arguments>
Query file_of(std::string_view type, Read read, const Arguments&... arguments) {
  return {
      [=](const Reading& from) {
        Result<std::string> content = read(from, arguments...);
        return content ? Reply{Status::ok, std::move(*content), type} : refusal(content.error());
      },
      false};
}

/// `route` is ID, or ID/PART.
std::optional<Query> job_query(std::string_view route, Parameters& given) {
  const std::size_t slash = std::min(route.find('/'), route.size());
  const std::uint64_t number = whole_number(route.substr(0, slash)).value_or(0);
  const auto job = static_cast<JobId>(number);
  if (job == JobId::none || raw(job) != number) return std::nullopt;
  const std::string_view part = route.substr(slash);
  if (part.empty()) return json_of(cli::read_job, job);
  if (part == "/failures") return json_of(cli::read_failures, job, given.limit(default_failures));
  if (part == "/leases") return json_of(cli::read_leases, job);
  if (part == "/image") return file_of("image/png", cli::read_picture, job);
  return std::nullopt;
}

std::optional<Query> api_query(std::string_view route, Parameters& given) {
  constexpr std::string_view jobs = "jobs/";
  constexpr std::string_view services = "services/";
  if (route == "overview") return json_of(cli::read_overview);
  if (route == "members") {
    return json_of(cli::read_members, cli::MemberPage{.offset = given.number("offset").value_or(0),
                                                      .limit = given.limit(cli::MemberPage{}.limit),
                                                      .match = given.text("match")});
  }
  if (route == "jobs") {
    return json_of(cli::read_jobs,
                   cli::JobPage{.state = given.text("state"),
                                .user = given.text("user"),
                                .before = static_cast<JobId>(given.number("before").value_or(0)),
                                .limit = given.limit(cli::JobPage{}.limit)});
  }
  if (route.starts_with(jobs)) return job_query(route.substr(jobs.size()), given);
  if (route == "services") return json_of(cli::read_services);
  if (route.starts_with(services) && route != services) {
    return json_of(cli::read_service, std::string{route.substr(services.size())});
  }
  if (route == "decisions") return json_of(cli::read_decisions, given.limit(default_decisions));
  if (route == "queues") return json_of(cli::read_queues);
  if (route == "events") {
    return json_of(cli::read_events, cli::EventPage{.after = given.number("after"),
                                                    .limit = given.limit(cli::EventPage{}.limit)});
  }
  if (route == "tree") return json_of(cli::read_tree, given.text("member"));
  return std::nullopt;
}

}  // namespace

Result<Query> query_for(const Target& target) {
  Parameters given(target);
  std::optional<Query> query;
  if (target.path == "/metrics") {
    query = file_of("text/plain; version=0.0.4; charset=utf-8", cli::read_metrics);
  } else if (target.path.starts_with(api_root)) {
    query = api_query(std::string_view{target.path}.substr(api_root.size()), given);
  }
  if (!query) return bad_input("there is no route {}", cli::shortened(target.path, quoted_bytes));
  if (const auto sound = given.check(); !sound) return sound.error();
  return std::move(*query);
}

}  // namespace mesh::web
