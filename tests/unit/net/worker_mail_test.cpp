// What other members take from a worker.
#include "net/worker_mail.hpp"

#include <doctest/doctest.h>

#include "schema/api.hpp"
#include "schema/blob_census.hpp"
#include "schema/consensus.hpp"
#include "schema/jobs.hpp"
#include "schema/leases.hpp"
#include "schema/lockstep.hpp"
#include "schema/orders.hpp"
#include "schema/parcels.hpp"
#include "schema/raft.hpp"
#include "schema/replay.hpp"
#include "schema/roster.hpp"

namespace mesh {
namespace {

constexpr MemberId worker{7};
constexpr MemberId other{2};

bool admits(Role to, const Payload& payload) {
  Envelope mail{.from = remote(worker, Role::desk), .to = remote(other, to), .payload = payload};
  return admit_from_worker(mail, "ann");
}

bool admits_command(const Payload& command) {
  return admits(Role::replica, msg::Propose{.kind = command.kind(), .body = command.copy()});
}

TEST_CASE("a worker proposes jobs, and speaks of itself alone") {
  CHECK(admits_command(msg::SubmitJob{}));
  CHECK(admits_command(msg::Report{.member = worker}));
  CHECK(admits_command(msg::AnnounceMember{.record = {{.id = worker}}}));
  CHECK(!admits_command(msg::Report{.member = other}));
  const msg::PackedRun foreign{.run = {{.member = other}}};
  CHECK(!admits_command(msg::Report{.member = worker, .leases = {{.runs = {foreign}}}}));
  CHECK(!admits_command(msg::AnnounceMember{.record = {{.id = other}}}));
  CHECK(!admits_command(msg::AdmitMember{}));
  CHECK(!admits_command(msg::RemoveMember{}));
  CHECK(!admits_command(msg::SetMode{}));
  CHECK(!admits_command(msg::RecoverFleet{}));
}

TEST_CASE("a worker's ranks send and log, but only a leader says which logs there are") {
  CHECK(admits(Role::rank, msg::RankPacket{}));
  CHECK(admits(Role::rank, msg::ReceivesRecalled{}));
  CHECK(admits(Role::logger, msg::LogReceives{}));
  CHECK(!admits(Role::logger, msg::LogsWanted{}));
  CHECK(!admits(Role::logger, msg::LoggerStart{}));
}

TEST_CASE("a worker sends inputs from its own disk, and from no other") {
  const auto submit_from = [](MemberId origin) {
    return msg::SubmitJob{.spec =
                              encode(msg::JobSpec{.origin = origin, .send_each = {"{}"}}).copy()};
  };
  CHECK(admits_command(submit_from(worker)));
  CHECK(!admits_command(submit_from(other)));
  CHECK(admits(Role::courier, msg::ParcelPull{}));
  CHECK(!admits(Role::parcel_disk, msg::ReadParcel{}));
}

TEST_CASE("a worker takes no part in consensus, lending or the records") {
  CHECK(admits(Role::dispatcher, msg::Holdings{}));
  CHECK(!admits(Role::replica, msg::RaftVote{}));
  CHECK(!admits(Role::replica, msg::RaftAppend{}));
  CHECK(!admits(Role::replica, msg::SnapshotChunk{}));
  CHECK(!admits(Role::executor, msg::Grant{}));
  CHECK(!admits(Role::executor, msg::RollCall{}));
  CHECK(!admits(Role::roster, msg::RosterRecords{}));
  CHECK(!admits(Role::store, msg::WriteRows{}));
  CHECK(!admits(Role::shell, msg::Start{}));
}

TEST_CASE("a worker reads of jobs and services only through a desk, and lists only its own blobs") {
  const auto admits_read = [](const Payload& question) {
    return admits(Role::replica, msg::Read{.kind = question.kind(), .body = question.copy()});
  };
  CHECK(admits(Role::desk, msg::Ask{}));
  CHECK(!admits_read(msg::JobsQuery{}));
  CHECK(!admits_read(msg::ResultsQuery{}));
  CHECK(!admits(Role::executor, msg::Peek{}));
  CHECK(!admits(Role::executor, msg::CheckJob{}));
  CHECK(!admits(Role::service_disk, msg::ServiceOutputQuery{}));
  CHECK(admits_read(msg::HeldBlobsQuery{.member = worker}));
  CHECK(!admits_read(msg::HeldBlobsQuery{.member = other}));

  Envelope as_link{
      .from = remote(worker, Role::link), .to = local(Role::desk), .payload = msg::Ask{}};
  CHECK(!admit_from_worker(as_link, "ann"));
}

TEST_CASE("a worker's calls are its inviter's, and its channels' mail is marked") {
  Envelope mail{.to = local(Role::service), .payload = msg::RoutedCall{.user = "bob"}};
  REQUIRE(admit_from_worker(mail, "ann"));
  CHECK(mail.payload.as<msg::RoutedCall>().value().user == "ann");
  mail.payload = msg::ChannelData{};
  REQUIRE(admit_from_worker(mail, "ann"));
  CHECK(mail.payload.as<msg::ChannelData>().value().from_worker);
}

TEST_CASE("a worker's rank writes to other ranks, and takes no step for them") {
  CHECK(admits(Role::service, msg::StepMail{}));
  CHECK(admits(Role::service, msg::StepAsk{}));
  CHECK(!admits(Role::service, msg::RunnerStepped{}));
}

TEST_CASE("a worker's heartbeat says only that it is alive") {
  Envelope mail{
      .to = local(Role::roster),
      .payload = msg::RosterHeartbeat{
          .incarnation = 3, .version = 9, .term = Term{5}, .leader = worker, .voters = {worker}}};
  REQUIRE(admit_from_worker(mail, "ann"));
  CHECK(mail.payload.as<msg::RosterHeartbeat>() == msg::RosterHeartbeat{.incarnation = 3});
}

}  // namespace
}  // namespace mesh
