// The language of --select: what it selects, what it refuses, and the reasons that it gives.
#include "policy/select.hpp"

#include <doctest/doctest.h>

namespace mesh::select_test {

constexpr std::int64_t gib = std::int64_t{1} << 30U;

msg::MemberView unmeasured() {
  const msg::Host host{
      .hostname = "lab-7",
      .arch = "x86_64",
      .cpus = 12,
      .mem_bytes = 64 * gib,
      .numa_nodes = 2,
      .core_kinds = {{.name = "IntelAtom", .cpus = 8},
                     {.name = "IntelCore", .cpus = 4, .efficiency = 1}},
      .labels = {"rack=a", "gen=10", "example.org/fast-disk=true", "scratch=2T", "a&b=x=\"y\""},
      .gpus = {{.model = "T400", .mem_bytes = 2 * gib},
               {.model = "RTX 4090", .mem_bytes = 24 * gib}}};
  return {.record = {{.id = MemberId{1}, .name = "ada", .host = {host}}}};
}

msg::MemberView ada() {
  msg::MemberView member = unmeasured();
  member.load = {{.cpu_use = 0.5,
                  .cpu_foreign = 0.1,
                  .cpu_pressure = 0,
                  .mem_free_bytes = 8 * gib,
                  .disk_free_bytes = 100 * gib,
                  .round_trips = {{MemberId{2}, 1500}}}};
  return member;
}

bool selects(const std::string& expression, const msg::MemberView& member = ada()) {
  const msg::FleetView fleet{.members = {member, {.record = {{.id = MemberId{2}, .name = "b-2"}}}}};
  const auto checked = check_selection(expression);
  REQUIRE_MESSAGE(checked, checked.error().message);
  const bool selected = Selections(&fleet).selects(expression, member);
  CHECK(why_not_selected(expression, member, &fleet).empty() == selected);
  return selected;
}

bool is_unknown(const std::string& expression, const msg::MemberView& member = ada()) {
  return !selects(expression, member) && !selects("!(" + expression + ")", member);
}

std::string refusal(const std::string& expression) {
  const auto checked = check_selection(expression);
  REQUIRE_MESSAGE(!checked, expression);
  CHECK(checked.error().fault == Fault::bad_input);
  CHECK(!Selections().selects(expression, ada()));
  return checked.error().message;
}

TEST_CASE("each field reads its own part of the member model") {
  for (const std::string expression : {"",
                                       R"(gpu.mem >= 24G && arch == "x86_64" && label.rack != "b")",
                                       "name == 'ada'",
                                       "hostname == 'lab-7'",
                                       "cpus == 12",
                                       "cpus.fast == 4",
                                       "core.kinds == 2",
                                       "core.kind == 'IntelCore'",
                                       "numa.nodes == 2",
                                       "mem == 64GiB",
                                       "gpus == 2",
                                       "gpu.model == 'T400'",
                                       "cpu.use == 50%",
                                       "cpu.foreign == 10%",
                                       "cpu.pressure == 0%",
                                       "mem.free == 8192m",
                                       "disk.free == 100G",
                                       "!busy",
                                       "busy == false",
                                       "rtt.b-2 == 1.5ms",
                                       "rtt.ada == 0s",
                                       "mem.free < mem",
                                       "11.5 < cpus",
                                       "cpus<=12&&cpus>=12",
                                       "true"}) {
    CHECK_MESSAGE(selects(expression), expression);
  }
  for (const std::string expression : {"cpus > 12", "cpus < 12", "cpus != 12", "busy", "false"}) {
    CHECK_MESSAGE(!selects(expression), expression);
  }
}

TEST_CASE("&& binds before ||, and ! takes the comparison after it") {
  CHECK(selects("true || false && false"));
  CHECK(!selects("(true || false) && false"));
  CHECK(selects("!cpus == 3 && !!true"));
  CHECK(selects("!(cpus != 12)"));
}

TEST_CASE("unknown load is not zero, and selects only where the rest decides") {
  CHECK(is_unknown("cpu.use < 10%", unmeasured()));
  CHECK(is_unknown("busy", unmeasured()));
  CHECK(is_unknown("mem.pressure != 10%"));
  CHECK(is_unknown("gpu.share < 10% && true"));
  CHECK(is_unknown("rtt.nobody < 1h || false"));
  CHECK(selects("gpu.share < 10% || cpus > 1"));
  CHECK(selects("!(gpu.share < 10% && cpus > 100)"));
  CHECK(is_unknown("has(label.rack)", {.record = {{.name = "joining"}}}));
}

TEST_CASE("a missing label is unequal to everything, and has no place in an order") {
  CHECK(selects("label.room != 'b' && label.room != '' && label.room != 0"));
  CHECK(selects("!has(label.room) && !has(label.rac) && has(label.rack)"));
  CHECK(!selects("label.room == label.floor"));
  CHECK(!selects("label.room ~ '*'"));
  CHECK(is_unknown("label.room < 3"));
  CHECK(is_unknown("label.rack < 3"));
}

TEST_CASE("a label is read as the type of the other side") {
  CHECK(selects("label.gen > 9 && label.gen == 10.0 && label.gen != '10.0' && label.gen > -1"));
  CHECK(selects("label.scratch > 500M && label.scratch > mem && label.gen < cpus"));
  CHECK(selects("label.example.org/fast-disk == true"));
  CHECK(selects(R"(label."a&b" == "x=\"y\"")"));
}

TEST_CASE("a comparison over GPUs holds if it does for any, and != if == does for none") {
  CHECK(selects("gpu.mem < 4G && gpu.mem > 4G"));
  CHECK(!selects("gpu.model != 'T400'"));
  msg::MemberView plain = ada();
  plain.record.front().host.front().gpus.clear();
  CHECK(selects("!(gpu.mem >= 1G) && gpu.model != 'T400' && gpus == 0", plain));
}

TEST_CASE("a pattern matches the whole text") {
  CHECK(selects("gpu.model ~ '*40?0' && hostname ~ 'l*-*7**' && hostname !~ 'lab'"));
  CHECK(!selects("hostname ~ 'lab-7?' || hostname ~ ''"));
}

TEST_CASE("a refusal names the column and the next step") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"mem > 4", "7: '4' is missing its unit; write 4M or 4G"},
      {"cpu.use < 0.5", "11: '0.5' is missing its unit; write it like 50%"},
      {"rtt.bob < 2", "11: '2' is missing its unit"},
      {"cpu.use < 400%", "11: '400%' is not a percentage"},
      {"cpus > 4G", "8: '4G' is not a plain number"},
      {"cpus > '4'", "8: '4' is text, and cpus is a number"},
      {"mem > cpus", "7: cpus is a number, and mem is a size"},
      {"name == 'é' && gpu.mme > 1G", "16: there is no field gpu.mme; did you mean gpu.mem?"},
      {"labels.rack == 'a'", "1: there is no field labels.rack; did you mean label.rack?"},
      {"label. == 'a'", "1: there is no field label.; did you mean label.KEY?"},
      {"Memory > 1G", "1: there is no field Memory; did you mean mem?"},
      {"colour == 'red'", "1: there is no field colour; a label is label.colour, and the fields"},
      {"arch == x86_64", "9: text goes in quotes: write \"x86_64\""},
      {"label.rack == 3b2", "15: text goes in quotes: write \"3b2\""},
      {"name == 7", "9: text goes in quotes"},
      {"arch = 'x'", "6: write == in place of ="},
      {"busy & busy", "6: write && in place of &"},
      {"busy and busy", "6: write && in place of and"},
      {"not busy", "1: write ! in place of not"},
      {"name < 'b'", "6: text has no order"},
      {"cpus ~ 4", "6: ~ goes between text and a pattern"},
      {"'arch' == 'x'", "1: this compares two values"},
      {"label.ssd", "1: compare label.ssd with a value, or write has(label.ssd)"},
      {"has(cpus)", "5: cpus stands where label.KEY should be"},
      {"cpus", "5: it ends where one of == != < <= > >= ~ !~ should be"},
      {"1 < cpus < 4", "10: < stands where && or || should be"},
      {"(busy", "6: it ends where &&, || or ) should be"},
      {" ", "2: it ends where a field or a value should be"},
      {"name == 'a", "9: this text has no closing '"},
      {"name == “a”", "9: this character has no meaning here"},
      {"name == '\x1b'", "10: remove this control character"}};
  for (const auto& one : cases) {
    const std::string message = refusal(one.first);
    CHECK_MESSAGE(message.starts_with("--select, column " + one.second), message);
  }
}

TEST_CASE("length and depth are bounded") {
  CHECK(selects(std::string(32, '(') + "true" + std::string(32, ')')));
  CHECK(refusal(std::string(2000, '(')).ends_with("it nests over 32 deep; simplify it"));
  CHECK(refusal(std::string(33, '!') + "true").ends_with("it nests over 32 deep; simplify it"));
  CHECK(selects("true" + std::string(2044, ' ')));
  CHECK(refusal("true" + std::string(2045, ' ')).starts_with("--select has 2049 bytes"));
}

TEST_CASE("the reason is the part that fails, with the member's own values") {
  CHECK(why_not_selected("cpus > 1 && gpu.share < 5% && mem >= 1T", ada()) ==
        "--select needs mem >= 1T, and mem is 64GiB");
  CHECK(why_not_selected("cpus > 1 && !busy", unmeasured()) ==
        "--select needs !busy, and busy is unknown");
  CHECK(why_not_selected("true && (has(label.x) ||\nlabel.rack == 'b')", ada()) ==
        "--select needs (has(label.x) || label.rack == 'b'), it has no label.x, and label.rack is "
        "\"a\"");
  CHECK(why_not_selected("gpu.mem > 40G", ada()) ==
        "--select needs gpu.mem > 40G, and gpu.mem is 2GiB and 24GiB");
}

TEST_CASE("within a pass an expression is evaluated once for each member") {
  Selections pass;
  CHECK(pass.selects("!busy", ada()));
  msg::MemberView changed = unmeasured();
  CHECK(pass.selects("!busy", changed));
  changed.record.front().id = MemberId{2};
  CHECK(!pass.selects("!busy", changed));
}

}  // namespace mesh::select_test
