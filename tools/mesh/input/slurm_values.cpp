// Reads Slurm's counts, times, sizes and lists of nodes.
#include "input/slurm_values.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/units.hpp"

namespace mesh::cli {
namespace {

std::optional<std::uint64_t> slurm_digits(std::string_view text) {
  std::uint32_t value = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), value);
  if (parsed.ec != std::errc{} || parsed.ptr != text.end()) return std::nullopt;
  return value;
}

/// Each of `names` with each number of `ranges` after it, as wide as its range's first.
std::optional<Words> with_node_numbers(const Words& names, std::string_view ranges) {
  Words longer;
  for (const std::string& range : split_list(ranges, ',')) {
    const Words ends = split_list(range, '-');
    const auto first = slurm_digits(ends.front());
    const auto last = slurm_digits(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last) return std::nullopt;
    for (auto number = *first; number <= *last && longer.size() <= SlurmLimits::listed_nodes;
         ++number) {
      for (const std::string& name : names) {
        longer.push_back(fmt::format("{}{:0{}}", name, number, ends.front().size()));
      }
    }
  }
  return longer;
}

}  // namespace

Words split_list(std::string_view text, char separator) {
  Words parts{""};
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

Result<std::uint64_t> parse_slurm_count(std::string_view text, std::uint64_t least) {
  const auto count = slurm_digits(text);
  if (count && *count >= least && *count <= SlurmLimits::count) return *count;
  return bad_input("'{}' is not a whole number from {} to {}", text, least, SlurmLimits::count);
}

Result<std::uint64_t> parse_slurm_seconds(std::string_view text) {
  for (const std::string_view none : {"-1", "UNLIMITED", "unlimited", "INFINITE", "infinite"}) {
    if (text == none) return 0;
  }
  const Error wrong = bad_input(
      "'{}' is not one of Slurm's times; write MINUTES, MINUTES:SECONDS, H:MM:SS or DAYS-H:MM:SS",
      text);
  constexpr std::array<std::uint64_t, 4> unit_seconds{86400, 3600, 60, 1};
  const Words halves = split_list(text, '-');
  Words fields = split_list(halves.back(), ':');
  if (halves.size() > 2 || fields.size() > 3) return wrong;
  std::size_t unit = fields.size() == 3 ? 1 : 2;
  if (halves.size() == 2) {
    fields.insert(fields.begin(), halves.front());
    unit = 0;
  }
  std::uint64_t seconds = 0;
  for (const std::string& field : fields) {
    const auto count = slurm_digits(field);
    if (!count) return wrong;
    seconds += *count * unit_seconds.at(unit++);
  }
  return seconds;
}

Result<std::uint64_t> parse_slurm_bytes(std::string_view text) {
  return parse_size(std::string{text} + (slurm_digits(text) ? "M" : ""));
}

Result<Words> parse_slurm_nodes(std::string_view text) {
  const Error wrong =
      bad_input("'{}' is not a list of nodes; write it like a,b or node[01-04]", text);
  Words nodes;
  Words names{""};
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || text[at] == ',') {
      if (names.front().empty()) return wrong;
      nodes.insert(nodes.end(), names.begin(), names.end());
      names = {""};
    } else if (text[at] == '[') {
      const std::size_t end = text.find(']', at);
      auto longer = end == std::string_view::npos
                        ? std::nullopt
                        : with_node_numbers(names, text.substr(at + 1, end - at - 1));
      if (!longer) return wrong;
      names = std::move(*longer);
      at = end;
    } else if (std::string_view{"]/\"\\"}.find(text[at]) != std::string_view::npos) {
      return wrong;
    } else {
      for (std::string& name : names) name += text[at];
    }
    if (nodes.size() + names.size() > SlurmLimits::listed_nodes + 1) {
      return bad_input("it names more than {} nodes; name fewer", SlurmLimits::listed_nodes);
    }
  }
  return nodes;
}

}  // namespace mesh::cli
