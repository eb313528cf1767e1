// A courier between workers, other couriers and its own disk.
#include "files/courier.hpp"

#include "files/settings.hpp"
#include "schema/blobs.hpp"
#include "schema/jobs.hpp"
#include "support/stage.hpp"

namespace mesh::test {
namespace {

constexpr MemberId here{1};
constexpr MemberId origin{2};
constexpr MemberId stranger{3};
constexpr JobId job{7};
constexpr std::uint64_t chunk = file_settings.chunk_bytes;

struct Office {
  Courier courier;
  Stage stage{courier, remote(here, Role::courier)};

  Office() {
    stage.give(msg::Start{});
    stage.take<msg::WatchFleet>();
    see_origin(msg::Presence::alive);
  }

  void see_origin(msg::Presence presence) {
    msg::FleetView view;
    view.members.push_back({.record = {{.id = origin, .name = "ann"}}, .presence = presence});
    stage.give(view, local(Role::roster));
  }

  /// Returns the tag of its pulls.
  std::uint64_t want_parcel(std::uint64_t worker = 1) {
    stage.give(msg::PrepareFiles{.job = job, .origin = origin}, local(Role::worker, worker));
    stage.give(msg::CourierPong{}, remote(origin, Role::courier),
               stage.take<msg::CourierPing>().tag);
    stage.take<msg::FilesPrepared>();
    stage.give(msg::WantParcel{.position = worker}, local(Role::worker, worker), 9);
    const auto pull = stage.maybe<msg::ParcelPull>();
    return pull ? pull->tag : 0;
  }

  void deliver(std::uint64_t tag, std::uint64_t index, std::uint64_t chunks,
               std::uint64_t version = 1, MemberId from = origin) {
    stage.give(msg::ParcelChunk{.size = chunks * chunk,
                                .version = version,
                                .offset = index * chunk,
                                .bytes = Bytes(chunk)},
               remote(from, Role::parcel_disk), tag);
  }

  msg::FilesPrepared prepare_sent(std::uint64_t worker, const std::string& hash = "h") {
    stage.give(msg::PrepareFiles{.job = job, .sent = hash}, local(Role::worker, worker));
    stage.give(msg::BlobHere{.path = "blob"}, local(Role::blobs), stage.take<msg::BlobFetch>().tag);
    return stage.take<msg::FilesPrepared>().message;
  }

  void end_worker(std::uint64_t worker) {
    stage.give(msg::Exited{.role = Role::worker, .key = worker}, local(Role::worker, worker));
  }

  void describe_job(msg::JobState state, const msg::JobSpec& spec = {}) {
    msg::JobViews views;
    msg::JobView& view = views.jobs.emplace_back();
    view.state = state;
    view.spec = encode(spec).copy();
    stage.give(msg::Answer{.kind = kind_of<msg::JobViews>, .body = encode(views).copy()},
               local(Role::desk), stage.take<msg::Ask>().tag);
  }
};

TEST_CASE_FIXTURE(Office, "a parcel comes no faster than its worker writes it") {
  const std::uint64_t tag = want_parcel();
  deliver(tag, 0, 100);
  CHECK(stage.take_all<msg::ParcelPull>().size() == file_settings.window - 1);
  for (std::uint64_t index = 1; index < file_settings.window; ++index) deliver(tag, index, 100);
  const auto chunks = stage.take_all<msg::ParcelChunk>();
  CHECK(chunks.size() == file_settings.window);
  CHECK(chunks.front().tag == 9);

  stage.pass(10min);
  CHECK(stage.outbox.empty());
  stage.give(msg::ParcelTaken{}, local(Role::worker, 1), 9);
  CHECK(stage.take<msg::ParcelPull>()->offset == file_settings.window * chunk);
  CHECK(stage.outbox.empty());
}

TEST_CASE_FIXTURE(Office, "a lost chunk is asked for again, and each reaches the worker once") {
  const std::uint64_t tag = want_parcel();
  deliver(tag, 0, 3);
  deliver(tag, 2, 3);
  deliver(tag, 1, 3, 1, stranger);
  CHECK(stage.take_all<msg::ParcelChunk>().size() == 1);
  stage.outbox.clear();
  stage.pass(2s);
  CHECK(stage.take<msg::ParcelPull>()->offset == chunk);
  for (const std::uint64_t index : {0U, 1U, 1U, 2U, 2U}) deliver(tag, index, 3);
  CHECK(stage.take_all<msg::ParcelChunk>().size() == 2);
  stage.outbox.clear();
  stage.pass(1min);
  CHECK(stage.outbox.empty());
}

TEST_CASE_FIXTURE(Office, "an input that changes on its way fails its item") {
  const std::uint64_t tag = want_parcel();
  deliver(tag, 0, 2);
  deliver(tag, 1, 2, 5);
  CHECK(stage.take_all<msg::ParcelChunk>().size() == 1);
  CHECK(stage.take<msg::Failure>()->fault == Fault::failed);
}

TEST_CASE_FIXTURE(Office, "an origin that has gone is no fault of the item's") {
  want_parcel();
  SUBCASE("it is lost") {
    see_origin(msg::Presence::lost);
  }
  SUBCASE("it is silent") {
    stage.pass(10s);
  }
  const auto refusal = stage.take<msg::Failure>();
  CHECK(refusal->fault == Fault::unavailable);
  CHECK(refusal->message.find("ann") != std::string::npos);

  stage.give(msg::PrepareFiles{.origin = origin, .check_only = true}, local(Role::worker, 2));
  stage.pass(10s);
  CHECK(stage.take<msg::Failure>().to.key == 2);
}

TEST_CASE_FIXTURE(Office, "an origin that is slow but answers is waited for") {
  const std::uint64_t tag = want_parcel();
  for (int second = 0; second < 60; ++second) {
    stage.pass(1s);
    if (stage.maybe<msg::CourierPing>()) {
      stage.give(msg::CourierPong{}, remote(origin, Role::courier), tag);
    }
  }
  CHECK(stage.none<msg::Failure>());
  CHECK(stage.take_all<msg::ParcelPull>().size() == 5);
}

TEST_CASE_FIXTURE(Office, "parcels from one origin take turns, and one that is dropped frees its") {
  for (std::uint64_t worker = 1; worker <= file_settings.pulls_per_origin; ++worker) {
    CHECK(want_parcel(worker) != 0);
  }
  CHECK(want_parcel(50) == 0);
  stage.give(msg::DropParcel{}, local(Role::worker, 2));
  CHECK(stage.take<msg::ParcelPull>()->position == 50);
}

TEST_CASE_FIXTURE(Office, "an origin serves only running jobs that name it, by their own specs") {
  const Address puller = remote(stranger, Role::courier);
  stage.give(msg::ParcelPull{.job = job, .position = 3}, puller, 5);
  msg::JobSpec spec;
  spec.origin = here;
  spec.send_each = {"{}"};
  SUBCASE("its own") {
    spec.item_list = "list";
    describe_job(msg::JobState::running, spec);
    stage.give(msg::BlobHere{.path = "p"}, local(Role::blobs), stage.take<msg::BlobFetch>().tag);
    REQUIRE(stage.outbox.size() == 1);
    CHECK(stage.outbox.front().from == puller);
    const auto read = stage.take<msg::ReadParcel>();
    CHECK(read->position == 3);
    CHECK(read->item_list == "p");
    CHECK(decode<msg::JobSpec>(read->spec)->send_each == spec.send_each);
  }
  SUBCASE("another member's") {
    spec.origin = origin;
    describe_job(msg::JobState::running, spec);
    CHECK(stage.take<msg::Failure>().to == puller);
  }
  SUBCASE("one that has ended") {
    describe_job(msg::JobState::cancelled, spec);
    CHECK(stage.take<msg::Failure>().to == puller);
  }
  CHECK(stage.outbox.empty());
}

TEST_CASE_FIXTURE(Office, "another member cannot pose as a worker or as the desk") {
  stage.give(msg::PrepareFiles{.job = job, .sent = "h"}, remote(stranger, Role::worker, 1));
  CHECK(stage.outbox.empty());
  stage.give(msg::ParcelPull{.job = job}, remote(stranger, Role::courier), 5);
  stage.give(msg::Answer{}, remote(stranger, Role::desk), stage.take<msg::Ask>().tag);
  CHECK(stage.outbox.empty());
}

TEST_CASE_FIXTURE(Office, "a job's workers share one copy, which lasts until the job has ended") {
  const msg::FilesPrepared first = prepare_sent(1);
  const msg::FilesPrepared second = prepare_sent(2);
  CHECK(first.shared == second.shared);
  CHECK(first.own != second.own);
  CHECK(prepare_sent(3, "resent").shared != first.shared);

  end_worker(1);
  CHECK(stage.take<msg::RemoveFiles>()->folder == first.own);
  end_worker(2);
  CHECK(stage.take<msg::RemoveFiles>()->folder == second.own);
  describe_job(msg::JobState::running);
  CHECK(prepare_sent(4).shared == first.shared);

  end_worker(4);
  stage.take<msg::RemoveFiles>();
  describe_job(msg::JobState::running);
  CHECK(stage.outbox.empty());
  stage.pass(5s);
  describe_job(msg::JobState::done);
  CHECK(stage.take<msg::RemoveFiles>()->folder == first.shared);
  stage.pass(1h);
  CHECK(stage.outbox.empty());
}

}  // namespace
}  // namespace mesh::test
