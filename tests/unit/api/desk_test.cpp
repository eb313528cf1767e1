// Routing, repeats, stale reads, status and the idle exit.
#include "api/desk.hpp"

#include "schema/blobs.hpp"
#include "schema/services.hpp"
#include "support/stage.hpp"

namespace mesh::desk_test {

using msg::Presence;

constexpr MemberId nobody = MemberId::none;
constexpr MemberId ada{1};
constexpr MemberId bob{2};
constexpr MemberId cy{3};
constexpr std::uint64_t client_tag = 77;

msg::MemberView voter(MemberId id, const std::string& name) {
  return {.record = {{.id = id, .name = name, .address = name + ":1", .incarnation = 1}},
          .presence = Presence::alive,
          .incarnation = 1,
          .voter = true};
}

bool says(const std::string& text, std::string_view words) {
  return text.find(words) != std::string::npos;
}

/// The desk of member 1, among three voters.
struct Counter {
  Caller caller{.user = "root", .runs_member = true};
  Desk desk;
  test::Stage stage{desk, remote(ada, Role::desk)};
  msg::FleetView view{.fleet = "f",
                      .members = {voter(ada, "ada"), voter(bob, "bob"), voter(cy, "cy")}};

  explicit Counter(MemberId leader = bob, std::uint64_t idle_exit_ms = 0) {
    stage.give(msg::DeskStart{.pid = 42, .idle_exit_ms = idle_exit_ms});
    lead(leader);
  }
  void lead(MemberId leader) {
    view.leader = leader;
    view.term = next(view.term);
    stage.give(view, local(Role::roster));
  }
  void ask(const Payload& request, MemberId member = nobody, Role from = Role::gateway) {
    stage.give(msg::Ask{.member = member,
                        .kind = request.kind(),
                        .body = request.copy(),
                        .user = caller.user,
                        .runs_member = caller.runs_member},
               local(from), client_tag);
  }
  template <Message T>
  T answer(bool stale = false) {
    const auto sent = stage.take<msg::Answer>();
    CHECK(sent.tag == client_tag);
    CHECK(sent->stale == stale);
    return Payload(sent->kind, sent->body).as<T>().value();
  }
  msg::Status status(const msg::ReplicaStatus& replica = {.role = "follower", .commit = 9}) {
    ask(msg::StatusQuery{});
    stage.give(replica, {}, stage.take<msg::ReplicaQuery>().tag);
    stage.give(msg::ExecutorStatus{.held = 2}, {}, stage.take<msg::ExecutorQuery>().tag);
    return answer<msg::Status>();
  }
};

TEST_CASE("a command follows the leader under one request id, and is answered once") {
  Counter counter;
  counter.ask(msg::SubmitJob{});
  const auto first = counter.stage.take<msg::Propose>();
  CHECK(first.to == remote(bob, Role::replica));
  CHECK(first->request != 0);

  counter.stage.give(msg::NotLeader{}, first.to, first.tag);
  counter.stage.pass(2ms);
  CHECK(counter.stage.take<msg::Propose>().message == first.message);
  counter.stage.pass(1s);
  CHECK(counter.stage.take<msg::Propose>().message == first.message);
  counter.lead(cy);
  const auto last = counter.stage.take<msg::Propose>();
  CHECK(last.to == remote(cy, Role::replica));
  CHECK(last.message == first.message);

  counter.stage.give(msg::Submitted{.job = JobId{5}}, last.to, last.tag);
  counter.stage.give(msg::Submitted{.job = JobId{5}}, first.to, first.tag);
  CHECK(counter.answer<msg::Submitted>().job == JobId{5});
  counter.stage.pass(1min);
  CHECK(counter.stage.none<msg::Answer>());
  CHECK(counter.stage.none<msg::Propose>());
}

TEST_CASE("work belongs to whoever asks, whatever its spec says") {
  Counter counter;
  counter.caller = {.user = "ann"};
  const msg::JobSpec claimed{.origin = cy, .user = "root"};
  counter.ask(msg::SubmitJob{.spec = encode(claimed).copy()});
  const auto submit = counter.stage.take<msg::Propose>();
  CHECK(submit->user == "ann");
  CHECK(!submit->runs_member);
  CHECK(decode<msg::JobSpec>(decode<msg::SubmitJob>(submit->body).value().spec) ==
        msg::JobSpec{.origin = ada, .user = "ann"});

  counter.ask(msg::DeployServices{.services = {{.name = "s", .work = {claimed}}}});
  const auto deploy = decode<msg::DeployServices>(counter.stage.take<msg::Propose>()->body);
  CHECK(deploy.value().services.at(0).work.at(0).user == "ann");

  counter.ask(msg::JobsQuery{});
  CHECK(counter.stage.take<msg::Read>()->user == "ann");
  CHECK(counter.status().user == "ann");
}

TEST_CASE("only a member that was asked can answer") {
  Counter counter;
  SUBCASE("a command") {
    counter.ask(msg::CancelJob{});
  }
  SUBCASE("a question for one member") {
    counter.ask(msg::Peek{}, bob);
  }
  SUBCASE("a blob request") {
    counter.ask(msg::BlobSecure{});
  }
  const Envelope sent = counter.stage.outbox.back();
  counter.stage.give(msg::Done{}, sent.to.on(cy), sent.tag);
  CHECK(counter.stage.none<msg::Answer>());
  counter.stage.give(msg::Done{}, sent.to, sent.tag);
  counter.answer<msg::Done>();
}

TEST_CASE("a request made before the first election goes out as soon as there is a leader") {
  Counter counter(nobody);
  counter.ask(msg::SubmitJob{});
  counter.ask(msg::MembersQuery{});
  counter.ask(msg::StatusQuery{});
  counter.stage.take<msg::WatchFleet>();
  CHECK(counter.stage.outbox.empty());
  counter.lead(ada);
  CHECK(counter.stage.take<msg::Propose>().to == remote(ada, Role::replica));
  CHECK(counter.stage.take<msg::MembersQuery>().to == remote(ada, Role::roster));
  counter.stage.take<msg::ReplicaQuery>();
}

TEST_CASE("a write on the minority side fails after ten seconds, and says who is reachable") {
  Counter counter;
  counter.view.members[1].presence = counter.view.members[2].presence = Presence::lost;
  counter.lead(nobody);
  counter.ask(msg::CancelJob{});
  counter.stage.pass(9999ms);
  CHECK(counter.stage.none<msg::Answer>());
  counter.stage.pass(1ms);
  const auto refusal = counter.answer<msg::Failure>();
  CHECK(refusal.fault == Fault::unavailable);
  CHECK(says(refusal.message, "no quorum"));
  CHECK(says(refusal.message, "reachable: ada; not reachable: bob, cy"));
}

TEST_CASE("a full log is tried again, and its reason is kept for the end") {
  Counter counter;
  counter.ask(msg::SubmitJob{});
  for (int round = 0; round < 40; ++round) {
    const auto sent = counter.stage.take<msg::Propose>();
    counter.stage.give(unavailable("the log is full"), sent.to, sent.tag);
    counter.stage.pass(250ms);
  }
  CHECK(says(counter.answer<msg::Failure>().message, "the log is full"));
}

TEST_CASE("a machine's own refusal goes straight to the client") {
  Counter counter;
  counter.ask(msg::JobsQuery{.job = JobId{9}, .wait_ms = 1000});
  const auto read = counter.stage.take<msg::Read>();
  counter.stage.pass(1500ms);
  CHECK(counter.stage.none<msg::Read>());
  counter.stage.give(bad_input("no job 9"), remote(bob, Role::reader, 3), read.tag);
  CHECK(counter.answer<msg::Failure>().fault == Fault::bad_input);
}

TEST_CASE("after a second with no leader, reads are answered by a replica and marked stale") {
  Counter counter;
  counter.stage.pass(1min);
  MemberId expected = ada;
  SUBCASE("its own") {}
  SUBCASE("another, on a member with no log") {
    counter.view.members[0].voter = false;
    counter.view.members[1].presence = Presence::lost;
    expected = cy;
  }
  counter.lead(nobody);
  counter.ask(msg::JobsQuery{});
  counter.ask(msg::MembersQuery{});
  counter.stage.pass(999ms);
  CHECK(counter.stage.none<msg::Read>());
  counter.stage.pass(1ms);

  const auto read = counter.stage.take<msg::Read>();
  CHECK(read.to == remote(expected, Role::replica));
  CHECK(read->stale);
  counter.stage.give(msg::JobViews{}, read.to, read.tag);
  counter.answer<msg::JobViews>(true);
  counter.stage.give(counter.view, {}, counter.stage.take<msg::MembersQuery>().tag);
  CHECK(counter.answer<msg::FleetView>(true).members.size() == 3);
}

TEST_CASE("a question for a member's executor fails as soon as that member is lost") {
  Counter counter;
  counter.ask(msg::Peek{}, cy);
  CHECK(counter.stage.take<msg::Peek>().to == remote(cy, Role::executor));
  counter.view.members[2].presence = Presence::lost;
  counter.lead(bob);
  CHECK(says(counter.answer<msg::Failure>().message, "cy is lost"));
}

TEST_CASE("a blob request may take long, is never repeated, and ends with the blobs actor") {
  Counter counter;
  counter.ask(msg::BlobSecure{});
  counter.stage.pass(1h);
  counter.lead(cy);
  CHECK(counter.stage.take_all<msg::BlobSecure>().size() == 1);
  CHECK(counter.stage.none<msg::Answer>());
  counter.stage.give(msg::Exited{.role = Role::blobs});
  counter.answer<msg::Failure>();
}

TEST_CASE("unknown and malformed requests are refused, and so is an admission by a client") {
  Counter counter;
  for (const Payload& request : {Payload{msg::BlobAdopt{}}, Payload{msg::AdmitMember{}},
                                 Payload{kind_of<msg::SubmitJob>, Bytes(3, 255)}}) {
    counter.ask(request);
    CHECK(counter.answer<msg::Failure>().fault == Fault::bad_input);
  }
  counter.ask(msg::AdmitMember{}, nobody, Role::link);
  CHECK(counter.stage.take<msg::Propose>()->kind == kind_of<msg::AdmitMember>);
}

TEST_CASE("past the limit of open requests the desk refuses at once, but can still be stopped") {
  Counter counter(nobody);
  for (std::size_t i = 0; i <= DeskLimits::all.count; ++i) counter.ask(msg::ForgetJob{});
  CHECK(says(counter.answer<msg::Failure>().message, "4096 open requests"));
  counter.ask(msg::StopMember{});
  counter.answer<msg::Done>();
  CHECK(counter.stage.take<msg::StopMember>().to == local(Role::node));
}

TEST_CASE("the status joins its parts, and warns of lost voters and of a fleet of two") {
  Counter counter;
  const msg::Status healthy = counter.status();
  CHECK(healthy == msg::Status{.fleet = "f",
                               .self = "ada",
                               .member = ada,
                               .address = "ada:1",
                               .pid = 42,
                               .leader = "bob",
                               .role = "follower",
                               .term = Term{1},
                               .commit = 9,
                               .held = 2,
                               .user = "root"});
  counter.view.members[2].presence = Presence::lost;
  counter.lead(bob);
  CHECK(says(counter.status().warnings.at(0), "lost voters: cy"));

  counter.view.members.pop_back();
  counter.view.members[0].voter = false;
  counter.lead(bob);
  CHECK(says(counter.status().warnings.at(0), "two members have one voter"));

  counter.ask(msg::StatusQuery{});
  counter.stage.pass(1s);
  CHECK(says(counter.answer<msg::Status>().warnings.back(), "executor did not answer"));
}

TEST_CASE("the status says where the log ends, and warns of a disk that takes no writes") {
  Counter counter;
  const msg::Status status = counter.status(
      {.last_term = Term{4}, .last_index = 12, .disk_trouble = "cannot use state.db: it is full"});
  CHECK(status.last_term == Term{4});
  CHECK(status.last_index == 12);
  CHECK(says(status.warnings.at(0), "it is full"));
}

TEST_CASE("an automatic member stops once it has had no request and no job for the idle time") {
  Counter counter(ada, 600'000);
  const auto minutes_pass = [&](int minutes, const msg::JobViews& active) {
    for (int minute = 0; minute < minutes; ++minute) {
      counter.stage.pass(1min);
      while (const auto read = counter.stage.maybe<msg::Read>()) {
        const bool of_jobs = read->message.kind == kind_of<msg::JobsQuery>;
        counter.stage.give(of_jobs ? Payload{active} : msg::ServiceViews{}, read->to, read->tag);
      }
    }
    return !counter.stage.none<msg::StopMember>();
  };
  CHECK_FALSE(minutes_pass(30, {}));
  counter.view.members.resize(1);
  counter.lead(ada);
  CHECK_FALSE(minutes_pass(30, {.jobs = {{}}}));
  CHECK_FALSE(minutes_pass(8, {}));
  counter.status();
  CHECK_FALSE(minutes_pass(9, {}));
  CHECK(minutes_pass(1, {}));
}

}  // namespace mesh::desk_test
