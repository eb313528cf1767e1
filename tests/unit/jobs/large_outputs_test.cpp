// Results that wait for their spool files to become safe blobs.
#include "jobs/large_outputs.hpp"

#include "schema/blob_care.hpp"
#include "support/stage.hpp"

namespace mesh::large_outputs_test {

constexpr MemberId ada{1};
constexpr MemberId bob{2};
constexpr LeaseId lease{7};

/// Plays the executor: a Run is a worker's, and Done confirms the first report.
class Reporting final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override {
    if (const auto run = mail.payload.as<msg::Run>()) {
      outputs.secure({.lease = lease, .run = *run}, ++last_key_, context);
    } else if (mail.payload.is<msg::Done>()) {
      outputs.confirm(1, context);
    } else if (outputs.awaits(mail.tag)) {
      outputs.on_answer(mail.payload, context);
    }
    for (LeaseRun& ready : outputs.proceed(context)) {
      outputs.pin(ready.blobs, 1);
      released.push_back(std::move(ready));
    }
  }

  void finish(std::uint64_t position, const std::string& path, std::uint64_t size = 10) {
    const msg::Output output{
        .stream = msg::Stream::payload, .size = size, .path = path, .offset = position * size};
    stage.give(msg::Run{.range = {position, position + 1},
                        .notes = {{.position = position, .outputs = {output}}}});
  }
  void answer(const Payload& payload, std::uint64_t tag) {
    stage.give(payload, local(Role::blobs), tag);
  }
  void store(std::uint64_t tag, const std::string& hash) {
    answer(msg::BlobHere{.hash = hash}, tag);
    answer(msg::BlobSecured{.hash = hash, .holders = {ada, bob}},
           stage.take<msg::BlobSecure>().tag);
  }

  LargeOutputs outputs;
  std::vector<LeaseRun> released;
  test::Stage stage{*this, remote(ada, Role::executor)};

 private:
  std::uint64_t last_key_ = 0;
};

TEST_CASE("runs that share a spool file share its blob, also one that comes after the copy") {
  Reporting member;
  member.finish(0, "pack");
  member.finish(1, "pack");
  member.store(member.stage.take<msg::BlobAdopt>().tag, "ab");
  member.finish(2, "pack");
  CHECK(member.stage.none<msg::BlobAdopt>());
  REQUIRE(member.released.size() == 3);
  for (std::uint64_t i = 0; i < 3; ++i) {
    CHECK(member.released[i].run.notes.at(0).outputs.at(0) ==
          msg::Output{.stream = msg::Stream::payload,
                      .size = 10,
                      .hash = "ab",
                      .holders = {ada, bob},
                      .offset = 10 * i});
  }
}

TEST_CASE("the files of one run are secured side by side, and it waits for the last") {
  Reporting member;
  member.stage.give(msg::Run{.notes = {{.outputs = {{.path = "out"}, {.path = "files"}}}}});
  const auto adoptions = member.stage.take_all<msg::BlobAdopt>();
  REQUIRE(adoptions.size() == 2);
  member.store(adoptions[1].tag, "ab");
  CHECK(member.released.empty());
  CHECK(member.outputs.pinned() == std::vector<std::string>{"ab"});
  member.answer(msg::Failure{.message = "it broke"}, adoptions[0].tag);
  CHECK(member.released.at(0).run.notes.at(0).why == "its output could not be stored: it broke");
}

TEST_CASE("a blob is pinned until its report is committed, and renewed if that took long") {
  Reporting member;
  member.finish(0, "pack");
  member.store(member.stage.take<msg::BlobAdopt>().tag, "ab");
  member.stage.pass(1h);
  CHECK(member.outputs.pinned() == std::vector<std::string>{"ab"});
  member.stage.give(msg::Done{});
  CHECK(member.outputs.pinned().empty());
  CHECK(member.stage.take<msg::BlobKeep>().to == remote(bob, Role::blobs));
}

TEST_CASE("the list is full by the count of its files, or by their bytes") {
  Reporting member;
  const LargeOutputSettings settings;
  SUBCASE("count") {
    for (std::size_t i = 0; i < settings.max_files; ++i) {
      CHECK_FALSE(member.outputs.full());
      member.finish(i, std::to_string(i));
    }
    CHECK(member.stage.take_all<msg::BlobAdopt>().size() == settings.max_under_way);
  }
  SUBCASE("bytes") {
    member.finish(0, "pack", settings.max_file_bytes / 2);
    CHECK_FALSE(member.outputs.full());
    member.finish(1, "pack", settings.max_file_bytes / 2);
  }
  CHECK(member.outputs.full());
}

TEST_CASE("a result with no room waits and says why, until there is room or its lease ends") {
  Reporting member;
  const msg::Failure no_room{.fault = msg::Fault::unavailable, .message = "the quota"};
  member.finish(0, "pack");
  member.answer(no_room, member.stage.take<msg::BlobAdopt>().tag);
  CHECK(member.stage.none<msg::BlobAdopt>());
  CHECK(member.outputs.full());
  CHECK(member.outputs.shortage() == "its results wait for room: the quota");
  member.stage.pass(1s);
  member.stage.give(msg::Tick{});
  const std::uint64_t tag = member.stage.take<msg::BlobAdopt>().tag;
  SUBCASE("room") {
    member.store(tag, "ab");
    CHECK_FALSE(member.released.at(0).dropped);
    CHECK_FALSE(member.released.at(0).run.notes.at(0).failed);
  }
  SUBCASE("the end") {
    member.outputs.give_up(lease);
    member.answer(no_room, tag);
    CHECK(member.stage.take<msg::BlobDiscard>()->path == "pack");
    CHECK(member.released.at(0).dropped);
  }
  CHECK_FALSE(member.outputs.full());
}

}  // namespace mesh::large_outputs_test
