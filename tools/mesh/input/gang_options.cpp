// Reads the options of a gang, and refuses those that make no sense for one.
#include "input/gang_options.hpp"

#include "base/units.hpp"
#include "exec/gang_spec.hpp"

namespace mesh::cli {
namespace {

Result<> read_recovery(const Arguments& arguments, msg::JobSpec& spec) {
  spec.no_replay = arguments.has("no-replay");
  const auto period = arguments.milliseconds("checkpoint-every", 0);
  if (!period) return period.error();
  if (arguments.has("checkpoint-every") && *period == 0) {
    return bad_input("--checkpoint-every must be longer than 0, such as 10m");
  }
  spec.checkpoint_every_ms = *period;
  if (!arguments.has("message-log")) return {};
  const auto bytes = parse_size(arguments.text("message-log"));
  if (!bytes) return in_option("message-log", bytes.error());
  if (*bytes == 0) return bad_input("--message-log must be above 0; --no-replay keeps nothing");
  spec.message_log_bytes = *bytes;
  return {};
}

}  // namespace

std::vector<Option> gang_options() {
  return {
      {"ranks", "N", "Run a gang: N ranks that start together, or not at all", 'n'},
      {"ranks-per-member", "N", "Put at most N of the ranks on one member"},
      {"checkpoint-every", "D", "Have each rank of a program save its view this often"},
      {"no-replay", "", "A program's ranks keep no messages, so a loss starts them all again"},
      {"message-log", "SIZE", "How much of what it has sent each rank of a program keeps"},
  };
}

Result<> check_gang_options(const Arguments& arguments) {
  if (!arguments.has("ranks")) {
    for (const Option& option : gang_options()) {
      if (!arguments.has(option.name)) continue;
      return bad_input("--{} is for a gang; add -n N or leave it out", option.name);
    }
    return {};
  }
  const std::vector<std::pair<Words, std::string_view>> conflicts{
      {{"array", "each-line", "csv", "endless", "open"}, "has its ranks for items"},
      {{"jobs"}, "runs all its ranks at once"},
      {{"max-fails"}, "ends when one rank fails"},
      {{"mode"}, "keeps the result of each rank"},
      {{"image"}, "makes no picture"},
      {{"pty"}, "has no terminal"}};
  for (const auto& [names, why] : conflicts) {
    for (const std::string& name : names) {
      if (arguments.has(name)) return bad_input("a gang {}; leave out --{} or -n", why, name);
    }
  }
  return {};
}

Result<> read_gang_options(const Arguments& arguments, msg::JobSpec& spec) {
  if (!arguments.has("ranks")) return {};
  const auto ranks = arguments.number("ranks", 0, 1, max_ranks);
  if (!ranks) return ranks.error();
  const auto each = arguments.number("ranks-per-member", 0, 1, max_ranks);
  if (!each) return each.error();
  spec.ranks = static_cast<std::uint32_t>(*ranks);
  spec.ranks_per_member = static_cast<std::uint32_t>(*each);
  spec.segments = {{0, 1, spec.ranks}};
  if (auto read = read_recovery(arguments, spec); !read) return read;
  return check_gang(spec);
}

}  // namespace mesh::cli
