// The payloads of native programs, from mesh_payload to the packs that a worker reports.
#include <fcntl.h>

#include <csignal>
#include <filesystem>
#include <set>

#include "base/files.hpp"
#include "bench.hpp"
#include "exec/pack_writer.hpp"
#include "exec/worker_batch.hpp"

namespace mesh::test {
namespace {

using Paths = std::set<std::string>;
using Positions = std::vector<std::uint64_t>;

const msg::Output* payload_in(const msg::Note& note) {
  for (const msg::Output& output : note.outputs) {
    if (output.stream == msg::Stream::payload) return &output;
  }
  return nullptr;
}

Paths files_in(const Scratch& folder) {
  Paths paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    paths.insert(entry.path());
  }
  return paths;
}

struct PayloadBench : WorkerBench {
  std::uint64_t size = 0;

  void use(std::uint64_t bytes, const std::string& antic = "none", std::int64_t victim = -1) {
    use_program(MESH_TEST_PROGRAMS "/laden.so");
    size = bytes;
    spec.setup = fmt::format("{} {}", bytes, antic);
    spec.op = victim;
  }

  /// Checks that each payload is whole, and that the packs hold nothing else.
  Positions intact(const Heard& heard) const {
    Positions positions;
    std::map<std::string, std::string> packs;
    for (const auto& [position, note] : heard.notes) {
      const msg::Output* payload = payload_in(note);
      if (payload == nullptr) continue;
      std::string& expected = packs[payload->path];
      if (payload->offset == expected.size() && payload->size == size)
        positions.push_back(position);
      expected.append(size, static_cast<char>(position + 1));
    }
    for (const auto& [path, expected] : packs) CHECK((*read_file(path, SIZE_MAX) == expected));
    return positions;
  }

  static Paths packs_of(const Heard& heard) {
    Paths paths;
    for (const auto& [position, note] : heard.notes) {
      if (const msg::Output* payload = payload_in(note)) paths.insert(payload->path);
    }
    return paths;
  }

  /// Leaves item 3 stuck half way through its payload.
  pid_t hang_in_third() {
    use(1000, "hang", 3);
    spawn_ready();
    assign(1, {0, 5});
    return await_pids(1).front();
  }
};

TEST_CASE_FIXTURE(PayloadBench, "neighbouring payloads share a pack, in every mode") {
  SUBCASE("collect") {}
  SUBCASE("nonzero") {
    spec.keep = msg::Keep::nonzero;
  }
  SUBCASE("count") {
    spec.keep = msg::Keep::count;
  }
  use(100);
  const Heard& heard = run(10'000);
  CHECK(intact(heard).size() == 10'000);
  CHECK(packs_of(heard).size() < 200);
  CHECK(heard.largest_message_bytes < 400'000);
  CHECK((files_in(spool) == packs_of(heard)));
}

TEST_CASE_FIXTURE(PayloadBench, "the items of a pack come in one run") {
  std::uint64_t count = 5000;
  SUBCASE("each with a payload") {
    use(10);
  }
  SUBCASE("far apart") {
    use(10, "rare", 7000);
    count = 300'000;
  }
  spawn_ready();
  assign(1, {0, count});
  Paths earlier;
  for (bool ended = false; !ended;) {
    const auto results = await<msg::WorkerResults>();
    ended = results.ended;
    for (const msg::Run& run : results.runs) {
      CHECK(length(run.range) < 30'000);
      Paths own;
      for (const msg::Note& note : run.notes) own.insert(payload_in(note)->path);
      for (const std::string& path : own) CHECK(earlier.insert(path).second);
    }
  }
  CHECK(earlier.size() > 2);
}

TEST_CASE_FIXTURE(PayloadBench, "large payloads do not share a pack past its size") {
  use(9 << 20);
  const Heard& heard = run(3);
  CHECK((intact(heard) == Positions{0, 1, 2}));
  CHECK(packs_of(heard).size() == 3);
}

TEST_CASE_FIXTURE(PayloadBench, "a payload does not pass through memory") {
  use(128 << 20, "hang", 1);
  spawn_ready();
  assign(1, {0, 1});
  const std::string status =
      *read_file(fmt::format("/proc/{}/status", await_pids(1).front()), SIZE_MAX);
  [[maybe_unused]] const auto peak_kib = std::stoul(status.substr(status.find("VmHWM:") + 6));
#ifndef __SANITIZE_ADDRESS__
  CHECK(peak_kib < 32 << 10);
#endif
}

TEST_CASE_FIXTURE(PayloadBench, "an item that breaks has no payload, and the others keep theirs") {
  spec.grace_ms = 600'000;
  settings.output_limit_bytes = 1000;
  for (const std::uint64_t victim : {0, 2, 4}) {
    for (const auto& [antic, why] :
         std::map<std::string, std::string>{{"crash", "SIGSEGV"},
                                            {"fail", "no luck"},
                                            {"throw", "no luck"},
                                            {"too much", "over the limit of 1000B"},
                                            {"wild pointer", "cannot be read"}}) {
      use(1000, antic, static_cast<std::int64_t>(victim) + 1);
      const Heard& heard = run(5);
      Positions others{0, 1, 2, 3, 4};
      std::erase(others, victim);
      CHECK(mentions(heard.notes.at(victim).why, why));
      CHECK((intact(heard) == others));
      CHECK((files_in(spool) == packs_of(heard)));
      retire();
      for (const std::string& path : packs_of(heard)) ::unlink(path.c_str());
    }
  }
}

TEST_CASE_FIXTURE(PayloadBench, "an item that times out has no payload, even if it then ends") {
  SUBCASE("it dies") {
    use(1000, "hang", 3);
  }
  SUBCASE("it ends") {
    use(1000, "finish late", 3);
  }
  spec.item_timeout_ms = 500;
  const Heard& heard = run(5);
  CHECK(mentions(heard.notes.at(2).why, "timed out"));
  CHECK((intact(heard) == Positions{0, 1, 3, 4}));
  CHECK((files_in(spool) == packs_of(heard)));
}

TEST_CASE_FIXTURE(PayloadBench, "an item that is stuck in a pack holds back no result nor a trim") {
  hang_in_third();
  CHECK((intact(await_done(1, 2)) == Positions{0, 1}));
  CHECK(as_text(peek(2).bytes) == "so far");
  CHECK((trim(1, 1) == only(4)));
  folder.write("gate", "");
  const Heard& heard = await_end(1);
  CHECK((intact(heard) == Positions{0, 1, 2, 3}));
  CHECK(heard.output(2) == "so far");
  CHECK((files_in(spool) == packs_of(heard)));
}

TEST_CASE_FIXTURE(PayloadBench, "an item that is stopped in a pack leaves no bytes behind") {
  const pid_t program = hang_in_third();
  SUBCASE("by an abort") {
    tell(msg::WorkerAbort{.batch = 1});
  }
  SUBCASE("by SIGKILL") {
    ::kill(program, SIGKILL);
  }
  SUBCASE("once the pack has closed under it") {
    await_done(1, 2);
    ::kill(program, SIGKILL);
  }
  const Heard& heard = await_end(1);
  CHECK(heard.notes.size() == 2);
  CHECK((intact(heard) == Positions{0, 1}));
  CHECK((files_in(spool) == packs_of(heard)));
}

TEST_CASE_FIXTURE(PayloadBench, "a member that stops removes the packs that it has not reported") {
  use(1000, "hang", 1);
  spawn_ready();
  assign(1, {0, 5});
  await_pids(1);
  CHECK(!spool_is_empty());
  halt();
  CHECK(spool_is_empty());
}

TEST_CASE_FIXTURE(PayloadBench, "a full disk fails one item, and the worker takes no more") {
  use(1000, "fill the disk", 3);
  spawn_ready();
  assign(1, {0, 5});
  // The bench takes a refusal for a failure of the test, unless that is what it waits for.
  const auto refused = await<msg::WorkerRefused>();
  CHECK(refused.refusal == msg::Refusal::no_room);
  CHECK(mentions(refused.why, "cannot keep an item's payload in " + spool.path()));
  const Heard& heard = await_done(1, 3);
  CHECK(heard.done.count() == 3);
  CHECK(heard.notes.at(2).why == refused.why);
  CHECK((intact(heard) == Positions{0, 1}));
  CHECK((files_in(spool) == packs_of(heard)));
}

/// A batch whose process the test plays.
struct PlayedBatch {
  Scratch spool;
  std::unique_ptr<BatchSlot> slot = std::make_unique<BatchSlot>();
  WorkerBatch batch{{.batch = 1, .range = {0, 100'000}},
                    {.program = true, .spool_prefix = spool / "w"}};

  PlayedBatch() { batch.offer(*slot, 1); }

  void finish_item(const msg::Output& output) const {
    const Payload note = msg::Note{.position = slot->cursor++, .outputs = {output}};
    const auto size = static_cast<std::uint32_t>(note.bytes().size());
    slot->notes.write(slot->notes_written, {reinterpret_cast<const std::uint8_t*>(&size), 4});
    slot->notes.write(slot->notes_written + 4, note.bytes());
    slot->notes_written += 4 + size;
  }
  void finish_item(std::uint64_t size) const {
    finish_item({.stream = msg::Stream::payload, .size = size});
  }
};

TEST_CASE_FIXTURE(PlayedBatch, "a payload is reported when its pack closes, where the actor says") {
  const std::string pack = spool.write("w-1-0.pack", "aabbb");
  finish_item(2);
  finish_item(
      {.stream = msg::Stream::payload, .size = 3, .hash = "h", .path = "/other", .offset = 9});
  CHECK(batch.harvest().empty());
  CHECK(batch.awaits_pack());
  slot->packed = 2;
  const msg::Output second = batch.harvest().at(0).notes.at(1).outputs.at(0);
  CHECK(second.path == pack);
  CHECK(second.offset == 2);
  CHECK(second.hash.empty());
}

TEST_CASE_FIXTURE(PlayedBatch, "an item fails if its pack lacks the bytes that it claims") {
  SUBCASE("there is no file") {}
  SUBCASE("it is short") {
    spool.write("w-1-0.pack", "a");
  }
  SUBCASE("it is a link") {
    REQUIRE(::symlink("a name that is long enough", (spool / "w-1-0.pack").c_str()) == 0);
  }
  finish_item(2);
  slot->packed = 1;
  const msg::Note note = batch.harvest().at(0).notes.at(0);
  CHECK(note.failed);
  CHECK(note.outputs.empty());
  CHECK(files_in(spool).empty());
}

TEST_CASE_FIXTURE(PlayedBatch, "a process may die while it moves a payload to the next pack") {
  const std::string pack = spool.write("w-1-0.pack", "aabbb");
  spool.write("w-1-1.pack", "b");
  finish_item(2);
  finish_item(3);
  batch.outlive_process();
  CHECK(batch.harvest().at(0).notes.at(1).outputs.at(0).path == pack);
  batch.detach();
  CHECK((files_in(spool) == Paths{pack}));
}

TEST_CASE_FIXTURE(PlayedBatch, "notes cannot pile up behind a pack that never closes") {
  for (int round = 0; round < 100 && !batch.corrupt(); ++round) {
    for (int item = 0; item < 1000; ++item) finish_item(1);
    CHECK(batch.harvest().empty());
  }
  CHECK(batch.corrupt());
}

TEST_CASE("a pack hands its tail to another, or stays as it is") {
  const Scratch folder;
  PackWriter pack(folder / "one");
  const std::string tail(700'000, 't');
  REQUIRE(pack.append(as_bytes(std::string{"head"} + tail)));
  PackWriter nowhere(folder / "gone/two");
  CHECK(!pack.move_tail(4, nowhere));
  CHECK(errno == ENOENT);
  PackWriter next(folder / "two");
  REQUIRE(pack.move_tail(4, next));
  CHECK(*read_file(pack.path(), SIZE_MAX) == "head");
  CHECK((*read_file(next.path(), SIZE_MAX) == tail));
  next.cut(0);
  CHECK((files_in(folder) == Paths{pack.path()}));
}

}  // namespace
}  // namespace mesh::test
