// Lending cards, on members whose driver is the test double.
#include <algorithm>
#include <csignal>

#include "gpu_double/fake_gpus.hpp"
#include "story.hpp"

namespace mesh::test {
namespace {

const std::string note_cards = "echo \"[${CUDA_VISIBLE_DEVICES-unset}]\" >> cards\n";

std::string seen(int card) {
  return "[" + FakeGpus::uuid(card) + "]";
}

struct GpuStory : Story {
  void add_with_cards(const std::string& name, const Words& flags, const Words& variables = {}) {
    add(name, flags, Words{"env"} + gpus.environment() + variables);
  }

  void resume_with_cards(const std::string& name) {
    Launch again = member_launch(name);
    again.env = again.env + gpus.environment();
    start(name, again);
    await_leader();
    await_member(name, "up");
  }

  Json card(const std::string& name, std::size_t device) {
    return member(name)["cards"].elements().at(device);
  }

  FakeGpus gpus{scratch() / ".", {{"cards", "4"}}};
};

TEST_CASE_FIXTURE(GpuStory, "each rank of a gang has a card of its own, in every launch") {
  add_with_cards("a", {"--cpus", "4"}, {"CUDA_VISIBLE_DEVICES=1,2,3"});
  const std::string script =
      "echo \"[$CUDA_VISIBLE_DEVICES]\" $MESH_LOCAL_RANKS >> cards$MESH_LAUNCH\n"
      "until [ $(wc -l < cards$MESH_LAUNCH) = 3 ]; do sleep 0.01; done; [ $MESH_ATTEMPT = 2 ]";
  complete({"-n", "3", "--gpus", "1", "--attempts", "2", "--shell", script});
  for (const char* launch : {"cards1", "cards2"}) {
    Words cards = lines_of(read(launch));
    std::sort(cards.begin(), cards.end());
    Words wanted{seen(1) + " 3", seen(2) + " 3", seen(3) + " 3"};
    std::sort(wanted.begin(), wanted.end());
    CHECK(cards == wanted);
  }
}

TEST_CASE_FIXTURE(GpuStory,
                  "a member that sees cards 2 and 3 lends those, and a third item waits") {
  add_with_cards("a", {"--cpus", "4"}, {"CUDA_VISIBLE_DEVICES=2,3"});
  CHECK(member("a")["gpus"].number() == 2);
  const std::string id = submit({"--array", "1-3", "--gpus", "1", "--env", "CUDA_VISIBLE_DEVICES=0",
                                 "--shell", note_cards + held});
  await_starts(2);
  // An item that asked for none starts beside them, so there has been time for a third.
  CHECK(output({"run", "--env", "CUDA_VISIBLE_DEVICES=0", "--shell",
                "echo \"[${CUDA_VISIBLE_DEVICES-unset}]\""}) == "[]\n");
  Words cards = await_lines("cards", 2);
  std::sort(cards.begin(), cards.end());
  CHECK(cards == Words{seen(2), seen(3)});
  open_gate();
  output({"wait", id});
  const std::string last = await_lines("cards", 3).back();
  CHECK((last == seen(2) || last == seen(3)));
}

TEST_CASE_FIXTURE(GpuStory, "shares are packed on one card, and --gpus is remembered") {
  add_with_cards("a", {"--cpus", "8", "--gpus", "1,2,3"});
  CHECK(stop("a") == 0);
  resume_with_cards("a");
  submit({"--array", "1-2", "-G", "0.25", "--shell", note_cards + held});
  submit({"--gpu-mem", "64M", "--shell", note_cards + held});
  CHECK(await_lines("cards", 3) == Words(3, seen(1)));
  CHECK(output({"run", "-G", "2", "--", "printenv", "CUDA_VISIBLE_DEVICES"}) ==
        FakeGpus::uuid(2) + "," + FakeGpus::uuid(3) + "\n");
}

TEST_CASE_FIXTURE(GpuStory, "a wrong --gpus is refused, but a card that has gone stops no member") {
  Launch wrong = member_launch("a", {"--gpus", "7"});
  wrong.env = wrong.env + gpus.environment();
  const Ended refused = run(wrong);
  CHECK(refused.code == 2);
  CHECK(mentions(refused.err, "7 names no visible card"));

  add_with_cards("a", {"--cpus", "1", "--gpus", "3"});
  CHECK(stop("a") == 0);
  gpus.set("cards", "3");
  resume_with_cards("a");
  eventually("it offers no card", [&] { return member("a")["gpus"].number() == 0; });
  CHECK(mentions(member("a")["no_gpus"].text(), "3 names no visible card"));
}

TEST_CASE_FIXTURE(GpuStory, "a card with a display server is given out, and a foreign one is not") {
  gpus.set("graphics", "1");
  gpus.set("foreign", "0");
  add_with_cards("a", {"--cpus", "2", "--gpus", "0,1"});
  eventually("the card is seen to be foreign", [&] {
    const Json foreign = card("a", 0)["foreign"];
    return !foreign.is_null() && foreign.flag();
  });
  submit({"-G", "1", "--shell", note_cards + held});
  CHECK(await_lines("cards", 1) == Words{seen(1)});
  const std::string waits = submit({"-G", "1", "--shell", note_cards});
  await_explanation(waits, "someone outside mesh is computing on GPU 0");
  gpus.set("foreign", "");
  output({"wait", waits});
  CHECK(await_lines("cards", 2).back() == seen(0));
}

TEST_CASE_FIXTURE(GpuStory,
                  "a cancelled item's card is lent again only after its processes have gone") {
  add_with_cards("a", {"--cpus", "4", "--gpus", "0"});
  const std::string first = submit(
      {"-G", "1", "--grace", "10m", "--shell", "trap '' TERM\n" + held + "echo first >> order\n"});
  await_starts(1);
  const std::string second = submit({"-G", "1", "--shell", "echo second >> order"});
  output({"cancel", first});
  await_job(first, "cancelled");
  complete({"--", "true"});
  await_explanation(second, "GPU 0 is busy with job " + first);
  open_gate();
  output({"wait", second});
  CHECK(read("order") == "first\nsecond\n");
}

TEST_CASE_FIXTURE(GpuStory, "a member whose driver does not work offers no card, and says why") {
  gpus.set("init", "100");
  add_with_cards("a", {"--cpus", "1"});
  CHECK(member("a")["gpus"].number() == 0);
  const std::string why = member("a")["no_gpus"].text();
  REQUIRE(!why.empty());
  const Ended ended = mesh({"submit", "-G", "1", "--", "true"});
  CHECK(mentions(ended.err, "no member offers the 1 CPU and a GPU"));
  await_explanation(newest_job(), why);
  check_refused({"submit", "-G", "1.5", "--", "true"}, {"--gpus", "whole number"});
  check_refused({"submit", "-G", "0.0001", "--", "true"}, {"--gpus", "thousandth"});
  check_refused({"submit", "--gpu-mem", "8", "--", "true"}, {"--gpu-mem"});
}

TEST_CASE_FIXTURE(GpuStory, "each member's variants are shown, and why one is unsupported") {
  add_with_cards("a", {"--cpus", "0", "--gpus", "0"});
  add_with_cards("b", {"--cpus", "1", "--gpus", "none"});
  const std::string both = FakeGpus::program("collatz") + "," + example("collatz");
  const std::string endless =
      submit({"--array", "1-1000000000000", "--mode", "count", "--program", both});
  eventually("both have results",
             [&] { return share(endless, "a") > 0 && share(endless, "b") > 0; });
  const Json view = job(endless);
  const std::vector<Json> shares = view["shares"].elements();
  CHECK(shares.at(0)["variants"].elements().at(0)["variant"].text() == "collatz.ptx");
  CHECK(shares.at(1)["variants"].elements().at(0)["variant"].text() == "collatz.so");
  const Json unsupported = view["scores"].elements().at(1)["unsupported"].elements().at(0);
  CHECK(mentions(unsupported["why"].text(), "--gpus none"));
  output({"cancel", endless});

  const Ended mixed = mesh({"run", "--array", "1-100", "--program", both});
  CHECK(mixed.code == 0);
  CHECK(occurrences(mixed.err, "collatz.ptx is unsupported on b") == 1);
}

TEST_CASE_FIXTURE(GpuStory,
                  "a variant that the driver is too old for is unsupported, and cores do the job") {
  // CUDA_ERROR_UNSUPPORTED_PTX_VERSION
  gpus.set("module_error", "222");
  add_with_cards("a", {"--cpus", "1", "--gpus", "0"});
  const std::string kernel = FakeGpus::program("collatz");
  const std::string alone = submit({"--array", "1-10", "--program", kernel});
  await_explanation(alone, "driver");
  CHECK(job(alone)["state"].text() == "pending");
  const std::string mixed =
      complete({"--array", "1-1000", "--program", kernel + "," + example("collatz")});
  CHECK(job(mixed)["shares"].elements().at(0)["variants"].elements().size() == 1);
}

TEST_CASE_FIXTURE(GpuStory,
                  "a card that is set aside is shown so, and is withheld from other jobs") {
  gpus.set("broken", "0");
  add_with_cards("a", {"--cpus", "1", "--gpus", "0"});
  submit({"--array", "1-1000", "--program", FakeGpus::program("collatz")});
  eventually("it is set aside", [&] { return !card("a", 0)["set_aside"].is_null(); });
  CHECK(mentions(process("a").err(), "GPU 0 is set aside"));
  await_explanation(submit({"-G", "1", "--", "true"}), "GPU 0 is set aside");
}

}  // namespace
}  // namespace mesh::test
