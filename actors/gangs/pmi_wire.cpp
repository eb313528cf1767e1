// Reads PMI-1 requests, and writes which ranks share a member.
#include "gangs/pmi_wire.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <span>
#include <utility>

namespace mesh {
namespace {

using Verb = PmiRequest::Verb;
using Fields = std::map<std::string_view, std::string_view>;

constexpr std::array<std::pair<std::string_view, Verb>, 10> verbs{{
    {"init", Verb::init},
    {"get_maxes", Verb::get_maxes},
    {"get_appnum", Verb::get_appnum},
    {"get_my_kvsname", Verb::get_my_kvsname},
    {"get_universe_size", Verb::get_universe_size},
    {"put", Verb::put},
    {"get", Verb::get},
    {"barrier_in", Verb::barrier_in},
    {"abort", Verb::abort},
    {"finalize", Verb::finalize},
}};

/// The start of what a process sent, fit for a terminal.
std::string excerpt(std::string_view text, std::size_t most = 60) {
  std::string shown{text.substr(0, most)};
  std::ranges::replace_if(
      shown, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return shown;
}

/// A value or a message may hold blanks, and so takes the rest of the line.
std::optional<Fields> split_fields(std::string_view line) {
  Fields fields;
  while (true) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (line.empty()) return fields;
    const std::size_t equals = line.find_first_of("= \t");
    if (equals == std::string_view::npos || line[equals] != '=') return std::nullopt;
    const std::string_view name = line.substr(0, equals);
    line.remove_prefix(equals + 1);
    const bool is_last = name == "value" || name == "message" || name == "error_msg";
    fields[name] = is_last ? line : line.substr(0, line.find_first_of(" \t"));
    line.remove_prefix(fields[name].size());
  }
}

Error not_served(std::string_view command, std::string_view line) {
  if (command == "spawn") {
    return bad_input("mesh does not serve MPI_Comm_spawn; start all ranks at once with -n");
  }
  if (command == "publish_name" || command == "unpublish_name" || command == "lookup_name") {
    return bad_input(
        "mesh does not serve MPI's name service ({}); pass the port's name in a message or a file",
        command);
  }
  return bad_input("it wrote '{}' to PMI_FD, which is no PMI-1 request", excerpt(line));
}

Result<PmiRequest> parse_keyed(Verb verb, Fields& fields) {
  const bool lacks_value = verb == Verb::put && !fields.contains("value");
  PmiRequest request{
      .verb = verb, .key = std::string{fields["key"]}, .value = std::string{fields["value"]}};
  if (request.key.empty() || lacks_value) {
    return bad_input("its PMI {} has no {}", fields["cmd"], lacks_value ? "value" : "key");
  }
  if (request.key.size() >= PmiLimits::key_bytes) {
    return bad_input("its PMI key '{}' is over the limit of {} bytes", excerpt(request.key),
                     PmiLimits::key_bytes - 1);
  }
  if (request.value.size() >= PmiLimits::value_bytes) {
    return bad_input("the value of its PMI key '{}' is over the limit of {} bytes",
                     excerpt(request.key), PmiLimits::value_bytes - 1);
  }
  return request;
}

PmiRequest parse_abort(Fields& fields) {
  PmiRequest request{.verb = Verb::abort};
  const std::string_view code = fields["exitcode"];
  std::from_chars(code.data(), code.data() + code.size(), request.exit_code);
  request.value = excerpt(fields[fields.contains("message") ? "message" : "error_msg"], 200);
  return request;
}

/// `count` nodes from `first`, each with the next `ranks` ranks.
struct Block {
  std::size_t first = 0;
  std::size_t count = 0;
  std::size_t ranks = 0;
};

std::string as_blocks(std::span<const std::size_t> nodes) {
  std::vector<Block> blocks;
  while (!nodes.empty()) {
    const std::size_t node = nodes.front();
    std::size_t ranks = 1;
    while (ranks < nodes.size() && nodes[ranks] == node) ++ranks;
    nodes = nodes.subspan(ranks);
    Block* last = blocks.empty() ? nullptr : &blocks.back();
    if (last != nullptr && last->ranks == ranks && last->first + last->count == node) {
      ++last->count;
    } else {
      blocks.push_back({node, 1, ranks});
    }
  }
  std::string text = "(vector";
  for (const Block& block : blocks) {
    text += fmt::format(",({},{},{})", block.first, block.count, block.ranks);
  }
  return text + ")";
}

std::span<const std::size_t> shortest_period(std::span<const std::size_t> nodes) {
  std::size_t period = 1;
  while (!std::ranges::equal(nodes.subspan(period), nodes.first(nodes.size() - period))) ++period;
  return nodes.first(period);
}

}  // namespace

std::size_t pmi_bytes(const std::string& key, const std::string& value) {
  constexpr std::size_t upkeep = 64;
  return key.size() + value.size() + upkeep;
}

std::size_t pmi_bytes(const std::vector<msg::PmiPair>& pairs) {
  std::size_t total = 0;
  for (const msg::PmiPair& pair : pairs) total += pmi_bytes(pair.key, pair.value);
  return total;
}

Result<PmiRequest> parse_pmi_request(std::string_view line) {
  Fields fields = split_fields(line).value_or(Fields{});
  const std::string_view command = fields.contains("mcmd") ? fields["mcmd"] : fields["cmd"];
  const auto known = std::ranges::find(verbs, command, &std::pair<std::string_view, Verb>::first);
  if (known == verbs.end()) return not_served(command, line);
  const Verb verb = known->second;
  if (verb == Verb::init && fields["pmi_version"] != "1") {
    return bad_input(
        "it asks for version '{}' of PMI, and mesh serves only version 1; build it with an MPI "
        "that speaks PMI-1, such as Debian's MPICH",
        excerpt(fields["pmi_version"]));
  }
  if (verb == Verb::put || verb == Verb::get) return parse_keyed(verb, fields);
  if (verb == Verb::abort) return parse_abort(fields);
  return PmiRequest{.verb = verb};
}

std::optional<std::string> pmi_process_mapping(const std::vector<MemberId>& members) {
  if (members.empty()) return std::nullopt;
  std::map<MemberId, std::size_t> numbers;
  std::vector<std::size_t> nodes;
  nodes.reserve(members.size());
  for (const MemberId member : members) {
    nodes.push_back(numbers.try_emplace(member, numbers.size()).first->second);
  }
  std::string text = as_blocks(nodes);
  // MPICH goes through the blocks again until every rank has a node.
  if (text.size() > PmiLimits::mapping_bytes) text = as_blocks(shortest_period(nodes));
  if (text.size() > PmiLimits::mapping_bytes) return std::nullopt;
  return text;
}

}  // namespace mesh
