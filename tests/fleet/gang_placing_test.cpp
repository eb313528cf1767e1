// Gangs with real processes: all ranks or none, within the policy, and a lost one's replacement.
#include "story.hpp"

namespace mesh::test {
namespace {

/// By rank, where it last started.
Words members_of(const std::vector<Start>& starts) {
  Words members;
  for (const Start& start : starts) {
    const auto rank = static_cast<std::size_t>(start.item);
    members.resize(std::max(members.size(), rank + 1));
    members[rank] = start.member;
  }
  return members;
}

TEST_CASE_FIXTURE(Story, "no rank starts until all can, and a later job does not get in between") {
  add("a", {"--cpus", "2"});
  add("b", {"--cpus", "1"});
  submit({"--on", "b", "--shell", held});
  await_starts(1);
  const std::string gang = submit({"-n", "3", "--shell", "echo $MESH_RANK $MESH_MEMBER >> order"});
  const std::string later = submit({"--shell", "echo later >> order"});
  await_explanation(gang, "needs 3 ranks at once, and there is room for 2");
  await_explanation(later, "kept for job " + gang);
  CHECK(job(gang)["leased"].number() == 0);

  open_gate();
  await_job(gang, "done");
  Words lines = await_lines("order", 4);
  CHECK(lines.back() == "later");
  std::sort(lines.begin(), lines.end());
  CHECK(lines == Words{"0 a", "1 a", "2 b", "later"});
  const Json shown = job(gang);
  CHECK(shown["ranks"].number() == 3);
  CHECK(shown["launches"].number() == 1);
  CHECK(shown["gang"].elements().at(2)["member"].text() == "b");
}

TEST_CASE_FIXTURE(
    Story, "a limit counts all of a gang's ranks, and one that it never allows is warned of") {
  add("a", {"--cpus", "8"});
  write("p.toml", "[limits.three]\nitems = 3\n");
  output({"policy", "apply", "p.toml"});
  const Ended never = mesh({"submit", "-n", "4", "--", "true"});
  CHECK(mentions(never.err, "needs 4 ranks at once, and the limit three is enough for 3"));

  submit({"-n", "2", "--shell", held});
  await_starts(2);
  const std::string second = submit({"-n", "2", "--shell", held});
  await_explanation(second, "limit three: 2 of 3 in use, and it needs 2");
  CHECK(starts().size() == 2);
  open_gate();
  await_job(second, "done");
}

TEST_CASE_FIXTURE(Story, "a preemption warns every rank, and the gang starts again as a whole") {
  add("a", {"--cpus", "2"});
  write("p.toml",
        "default_queue = 'low'\n[queues.low]\nwarning_signal = 'USR1'\nwarning_grace = '30s'\n"
        "[queues.urgent]\npriority = 1\npreempts = ['low']\n");
  output({"policy", "apply", "p.toml"});
  const std::string trapping = "trap 'echo warned >> warnings; exit 0' USR1; ";
  const std::string low = submit({"-n", "2", "--shell", trapping + held});
  await_starts(2);

  output({"run", "-q", "urgent", "--", "true"});
  CHECK(await_lines("warnings", 2).size() == 2);
  await_starts(4);
  open_gate();
  await_job(low, "done");
  CHECK(results(low).at(0)["attempts"].number() == 1);
}

TEST_CASE_FIXTURE(Story, "a lost rank goes to the member that has failed least") {
  add_three();
  for (const std::string name : {"d", "e"}) add(name, {"--cpus", "1"});
  const std::string id = submit({"-n", "1", "--on", "d", "--shell", held});
  await_starts(1);
  kill("d");
  await_explanation(id, "there is room for none");
  output({"cancel", id});
  resume("d", {"--cpus", "1"});
  await_member("d", "up");

  const std::string gang = submit({"-n", "1", "--on", "e", "--shell", held});
  await_starts(2);
  add("f", {"--cpus", "1"});
  output({"modify", gang, "--on", "d", "--on", "e", "--on", "f"});
  kill("e");
  CHECK(members_of(await_starts(3)) == Words{"f"});
  open_gate();
  await_job(gang, "done");
}

}  // namespace
}  // namespace mesh::test
