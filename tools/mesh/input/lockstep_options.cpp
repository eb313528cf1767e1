// Reads a lockstep group's size and members, and refuses what such a service cannot have.
#include "input/lockstep_options.hpp"

#include <algorithm>

#include "services/limits.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

Result<Words> members_in(std::string_view list) {
  Words names;
  for (std::size_t at = 0; at <= list.size();) {
    const std::size_t end = std::min(list.find(',', at), list.size());
    const std::string name{trimmed(list.substr(at, end - at))};
    at = end + 1;
    if (name.empty()) return bad_input("a name is missing; list one member for each rank");
    if (std::count(names.begin(), names.end(), name) > 0) {
      return bad_input("{} is listed twice; each rank needs a member of its own", printable(name));
    }
    if (names.size() == service_limits::ranks) {
      return bad_input("a lockstep group has at most {} ranks; list fewer", names.size());
    }
    names.push_back(name);
  }
  return names;
}

/// `asked` is the option that has made it a group.
Result<> check_others(const Arguments& arguments, std::string_view asked) {
  if (!arguments.has("program")) {
    return bad_input(
        "--{} needs --program, since a command takes no steps; for a parallel command, use "
        "`mesh run -n N`",
        asked);
  }
  if (arguments.has("port")) {
    return bad_input("--port does not go with --{}: a lockstep group takes calls; leave it out",
                     asked);
  }
  if (arguments.has("group")) {
    return bad_input(
        "--group keeps services on one member, and --{} spreads this one over several; keep one",
        asked);
  }
  if (arguments.has("on") && arguments.has("members")) {
    return bad_input("--on and --members both say where it starts; keep one");
  }
  if (arguments.has("on")) {
    return bad_input("--on names one member, and each rank needs its own; list them in --members");
  }
  return {};
}

}  // namespace

Result<> read_lockstep(const Arguments& arguments, msg::ServiceSpec& spec) {
  const bool listed = arguments.has("members");
  if (!listed && !arguments.has("group-size")) return {};
  const auto size = arguments.number("group-size", 0, 1, service_limits::ranks);
  if (!size) return size.error();
  spec.group_size = static_cast<std::uint32_t>(*size);
  if (listed) {
    auto names = members_in(arguments.text("members"));
    if (!names) return in_option("members", names.error());
    if (spec.group_size != 0 && spec.group_size != names->size()) {
      return bad_input("--group-size is {}, but --members lists {}; make them agree, or keep one",
                       spec.group_size, names->size());
    }
    spec.group_size = static_cast<std::uint32_t>(names->size());
    spec.members = std::move(*names);
  }
  return check_others(arguments, listed ? "members" : "group-size");
}

}  // namespace mesh::cli
