// A courier between workers that want the inputs of an open job, and its desk.
#include "files/courier.hpp"
#include "files/settings.hpp"
#include "schema/blobs.hpp"
#include "support/stage.hpp"

namespace mesh::test::part_shelf_test {

struct Shelving {
  Courier courier;
  Stage stage{courier, remote(MemberId{1}, Role::courier)};

  void want(std::uint64_t worker, std::uint64_t position, JobId whose = JobId{7}) {
    stage.give(msg::WantPart{.job = whose, .position = position}, local(Role::worker, worker), 9);
  }

  /// Answers the oldest question, and returns the position that it named.
  std::uint64_t answer(const Payload& body, bool stale = false) {
    const auto ask = stage.take<msg::Ask>();
    stage.give(msg::Answer{.stale = stale, .kind = body.kind(), .body = body.copy()},
               local(Role::desk), ask.tag);
    return decode<msg::InputsQuery>(ask->body).value().position;
  }

  static msg::Inputs page_of(std::uint64_t first, std::uint64_t count, std::size_t bytes = 1) {
    return {.parts = {{.first = first, .count = count, .part = Bytes(bytes)}}};
  }
};

TEST_CASE_FIXTURE(Shelving, "a part is read once for all the workers of its job") {
  want(1, 3);
  want(2, 8);
  want(3, 20);
  CHECK(answer(page_of(0, 10)) == 3);
  const auto served = stage.take_all<msg::PartHere>();
  REQUIRE(served.size() == 2);
  CHECK(served[1].to.key == 2);
  CHECK(served[1].tag == 9);
  CHECK(answer(page_of(10, 11)) == 20);
  CHECK(stage.take<msg::PartHere>()->first == 10);
  want(4, 9);
  CHECK(stage.take<msg::PartHere>()->first == 0);
  CHECK(stage.outbox.empty());

  want(5, 9, JobId{8});
  CHECK(stage.none<msg::PartHere>());
}

TEST_CASE_FIXTURE(Shelving, "a part is asked for again through an election, but not for ever") {
  want(1, 3);
  answer(unavailable("no leader"));
  stage.pass(1s);
  answer(bad_input("no such job"), true);
  stage.pass(1s);
  stage.take<msg::Ask>();
  stage.pass(file_settings.beat * file_settings.part_reading_beats);
  CHECK(stage.none<msg::Failure>());
  SUBCASE("a leader answers") {
    answer(page_of(0, 10));
    CHECK(stage.take<msg::PartHere>()->count == 10);
  }
  SUBCASE("a leader refuses") {
    answer(bad_input("no such job"));
    CHECK(stage.take<msg::Failure>()->message.ends_with("no such job"));
  }
  SUBCASE("none does") {
    stage.pass(2min);
    CHECK(stage.take<msg::Failure>()->message.find("no leader") != std::string::npos);
    stage.outbox.clear();
    stage.pass(2min);
    CHECK(stage.outbox.empty());
  }
}

TEST_CASE_FIXTURE(Shelving, "a large part is fetched as a blob, for as long as that takes") {
  want(1, 0);
  answer(msg::Inputs{.parts = {{.count = 2, .blob = "hash"}}});
  const auto fetch = stage.take<msg::BlobFetch>();
  CHECK(fetch->hash == "hash");
  stage.pass(5min);
  stage.give(msg::BlobHere{.path = "blobs/hash"}, local(Role::blobs), fetch.tag);
  CHECK(stage.take<msg::PartHere>()->path == "blobs/hash");
  stage.outbox.clear();

  want(2, 1);
  answer(msg::Inputs{.parts = {{.count = 2, .blob = "hash"}}});
  stage.give(failure("nobody has it"), local(Role::blobs), stage.take<msg::BlobFetch>().tag);
  CHECK(stage.take<msg::Failure>()->message.ends_with("nobody has it"));
}

TEST_CASE_FIXTURE(Shelving, "the parts that are kept are those used last, and not for long") {
  constexpr std::size_t part_bytes = std::size_t{256} << 10U;
  const auto is_kept = [&](std::uint64_t position) {
    want(1, position);
    if (stage.maybe<msg::PartHere>()) return true;
    answer(page_of(position, 1, part_bytes));
    stage.take<msg::PartHere>();
    return false;
  };
  CHECK(!is_kept(0));
  for (std::uint64_t at = 1; at < 2 * file_settings.shelf_bytes / part_bytes; ++at) {
    CHECK(!is_kept(at));
    CHECK(is_kept(0));
  }
  CHECK(!is_kept(1));
  stage.pass(1min);
  CHECK(!is_kept(0));
}

}  // namespace mesh::test::part_shelf_test
