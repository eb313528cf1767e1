// Any text as --select: it is refused as bad input, or obeys the laws of three-valued logic.
#include "base/bytes.hpp"
#include "policy/select.hpp"
#include "target.hpp"

namespace mesh::fuzz {
namespace {

/// One of which all is known, one with no load, and one that has not announced itself.
msg::FleetView fleet() {
  const msg::Host host{.hostname = "lab-1",
                       .arch = "x86_64",
                       .cpus = 4,
                       .mem_bytes = UINT64_MAX,
                       .core_kinds = {{.name = "big", .cpus = 4}},
                       .labels = {"rack=a", "gen=3", "ssd=true", "size=2T", "empty=", "broken"},
                       .gpus = {{.model = "T4", .mem_bytes = 1}, {.model = "H100"}}};
  const msg::Load load{.cpu_use = 1,
                       .cpu_pressure = 0,
                       .mem_free_bytes = INT64_MAX,
                       .round_trips = {{MemberId{2}, UINT64_MAX}}};
  return {
      .members = {{.record = {{.id = MemberId{1}, .name = "a", .host = {host}}}, .load = {load}},
                  {.record = {{.id = MemberId{2}, .name = "b", .host = {msg::Host{}}}}},
                  {.record = {{.id = MemberId{3}, .name = "c"}}}}};
}

void check(const std::string& text) {
  static const msg::FleetView members = fleet();
  const auto checked = check_selection(text);
  if (!checked) {
    invariant(checked.error().fault == Fault::bad_input, "a refusal is bad input");
    invariant(checked.error().message.starts_with("--select"), "a refusal names the option");
  }
  Selections pass(&members);
  for (const msg::MemberView& member : members.members) {
    const bool selected = pass.selects(text, member);
    invariant(checked || !selected, "what is refused selects nobody");
    invariant(why_not_selected(text, member, &members).empty() == selected,
              "exactly those that are not selected have a reason");
    const std::string twice_negated = "!!(" + text + ")";
    if (!checked || !check_selection(twice_negated)) continue;
    invariant(pass.selects(twice_negated, member) == selected, "two negations cancel");
    invariant(!selected || !pass.selects("!(" + text + ")", member),
              "a member is not selected by both an expression and its negation");
  }
}

}  // namespace

std::vector<std::string> seeds() {
  return {R"(gpu.mem >= 24G && arch == "x86_64" && label.rack != "b")",
          "!(busy || cpu.use > 50%) && rtt.b < 1.5ms",
          R"(has(label."a\"b") || label.gen >= -2.5 || label.ssd == true)",
          "gpu.model ~ '*H?00*' && hostname !~ 'lab-*'",
          "((mem.free < mem) && label.size > disk.free) || cpus.fast <= core.kinds",
          "label.rack == name || 1:30:00 > label.empty"};
}

}  // namespace mesh::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mesh::fuzz::check(std::string{mesh::as_text({data, size})});
  return 0;
}
