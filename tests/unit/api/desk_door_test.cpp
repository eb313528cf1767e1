// What the desk asks before it passes a request on, and what it believes of a worker.
#include "api/desk.hpp"
#include "schema/access.hpp"
#include "schema/inputs.hpp"
#include "schema/services.hpp"
#include "support/stage.hpp"

namespace mesh::desk_door_test {

constexpr MemberId leader{1};
constexpr MemberId ordinary{2};
constexpr MemberId worker{3};
constexpr JobId job{5};

/// The desk of one of three members, of which ann invited the last as a worker.
struct Door {
  explicit Door(MemberId self = ordinary, bool has_view = true)
      : stage(desk, remote(self, Role::desk)) {
    stage.give(msg::DeskStart{});
    if (has_view) show_fleet();
  }

  void show_fleet() {
    msg::FleetView view{.term = Term{1}, .leader = leader};
    for (const MemberId id : {leader, ordinary, worker}) {
      const msg::MemberRecord record{
          .id = id, .name = "m", .worker = id == worker, .invited_by = id == worker ? "ann" : ""};
      view.members.push_back({.record = {record}, .presence = msg::Presence::alive});
    }
    stage.give(view, local(Role::roster));
  }

  void ask(const Caller& caller, const Payload& request, MemberId member = MemberId::none) {
    stage.give(msg::Ask{.member = member,
                        .kind = request.kind(),
                        .body = request.copy(),
                        .user = caller.user,
                        .runs_member = caller.runs_member},
               caller.through_worker() ? remote(worker, Role::desk) : local(Role::gateway), 7);
  }

  /// Answers the desk's question to the leader, and returns that.
  msg::MayAsk judge(const std::string& user, const Payload& verdict) {
    const auto read = stage.take<msg::Read>();
    CHECK(read->user == user);
    stage.give(verdict, read.to, read.tag);
    return Payload(read->kind, read->body).as<msg::MayAsk>().value();
  }

  template <Message T>
  T answer() {
    const auto sent = stage.take<msg::Answer>();
    return Payload(sent->kind, sent->body).as<T>().value();
  }

  bool refuses(std::string_view words) {
    return answer<msg::Failure>().message.find(words) != std::string::npos;
  }

  Desk desk;
  test::Stage stage;
};

TEST_CASE_FIXTURE(Door, "a peek goes out only once a replica has allowed it") {
  ask({"bob"}, msg::Peek{.job = job}, leader);
  CHECK(judge("bob", failure("it is ann's")).kind == kind_of<msg::Peek>);
  CHECK(refuses("ann's"));
  CHECK(stage.none<msg::Peek>());

  ask({"ann"}, msg::Peek{.job = job}, leader);
  CHECK(stage.none<msg::Peek>());
  judge("ann", msg::Done{});
  const auto peek = stage.take<msg::Peek>();
  CHECK(peek.to == remote(leader, Role::executor));
  CHECK(peek->job == job);
  stage.give(msg::Peeked{.running = true}, peek.to, peek.tag);
  CHECK(answer<msg::Peeked>().running);
}

TEST_CASE_FIXTURE(Door, "whoever runs the member stops it unasked, and others need the policy") {
  ask({"bob"}, msg::StopMember{});
  judge("bob", failure("only an administrator"));
  CHECK(refuses("administrator"));
  CHECK(stage.none<msg::StopMember>());
  ask({"kim", true}, msg::StopMember{});
  stage.take<msg::StopMember>();
  CHECK(stage.none<msg::Read>());
}

TEST_CASE_FIXTURE(Door, "a call carries the user who asks") {
  ask({"bob"}, msg::CallService{});
  CHECK(stage.take<msg::Ask>()->user == "bob");
}

TEST_CASE_FIXTURE(Door, "a worker's request is its inviter's, whatever it says") {
  const Caller claimed{"root", true, worker};
  ask(claimed, msg::ResultsQuery{.job = job});
  CHECK(judge("ann", failure("it is bob's")).worker == worker);
  CHECK(refuses("bob's"));

  ask(claimed, msg::JobsQuery{});
  const auto read = stage.take<msg::Read>();
  CHECK(!read->runs_member);
  stage.give(msg::JobViews{.jobs = {{.last_results = {{}}, .user = "bob"}}}, read.to, read.tag);
  CHECK(answer<msg::JobViews>().jobs.at(0).last_results.empty());

  ask(claimed, msg::StopMember{});
  CHECK(refuses("a worker cannot"));
}

TEST_CASE_FIXTURE(Door, "a worker reads another user's inputs only on a replica's permit") {
  const Caller courier{"", false, worker};
  ask(courier, msg::InputsQuery{.job = job});
  CHECK(judge("ann", failure("it is bob's")).worker == worker);
  CHECK(refuses("bob's"));
  CHECK(stage.none<msg::Read>());

  ask(courier, msg::InputsQuery{.job = job});
  judge("ann", msg::Done{});
  const auto read = stage.take<msg::Read>();
  CHECK(read->kind == kind_of<msg::InputsQuery>);
  CHECK(read->user.empty());

  ask({"ann"}, msg::InputsQuery{.job = job});
  CHECK(stage.take<msg::Read>()->user == "ann");
}

TEST_CASE("a worker's desk reads through another's, and serves only its own user and its inviter") {
  Door door(worker);
  door.ask({"pi", true}, msg::JobsQuery{});
  const auto relayed = door.stage.take<msg::Ask>();
  CHECK(relayed.to == remote(leader, Role::desk));
  const Payload views = msg::JobViews{.more = true};
  door.stage.give(msg::Answer{.kind = views.kind(), .body = views.copy()}, relayed.to, relayed.tag);
  CHECK(door.answer<msg::JobViews>().more);

  door.ask({"pi", true}, msg::Peek{}, ordinary);
  CHECK(door.stage.take<msg::Ask>().to == remote(ordinary, Role::desk));
  door.ask({"pi", true}, msg::CancelJob{});
  CHECK(door.stage.take<msg::Propose>()->user == "ann");
  door.ask({"bob"}, msg::JobsQuery{});
  CHECK(door.refuses("speaks only for ann"));
}

TEST_CASE("a request waits until the desk knows whether its member is a worker") {
  Door early(worker, false);
  early.ask({"bob"}, msg::CallService{});
  CHECK(early.stage.none<msg::Ask>());
  early.show_fleet();
  CHECK(early.refuses("speaks only for ann"));
  CHECK(early.stage.none<msg::Ask>());

  Door other(ordinary, false);
  other.ask({"bob"}, msg::CancelJob{});
  other.show_fleet();
  const auto proposed = other.stage.take<msg::Propose>();
  CHECK(proposed->user == "bob");
  other.stage.give(msg::Done{}, proposed.to, proposed.tag);
  CHECK(other.stage.take<msg::Answer>().tag == 7);
}

TEST_CASE("a request does not wait for the first view for ever") {
  Door door(worker, false);
  door.ask({"bob"}, msg::CallService{});
  door.stage.pass(DeskSettings{}.patience);
  CHECK(door.answer<msg::Failure>().fault == Fault::unavailable);
}

TEST_CASE_FIXTURE(Door, "one user's requests leave room for other users, and theirs for root") {
  const auto flood = [&](const std::string& user) {
    for (std::size_t i = 0; i < DeskLimits::one_user.count; ++i) ask({user}, msg::ForgetJob{});
    CHECK(stage.none<msg::Answer>());
  };
  flood("ann");
  ask({"ann"}, msg::ForgetJob{});
  CHECK(refuses("one user may have 1024"));
  const auto first = stage.take<msg::Propose>();
  stage.give(msg::Done{}, first.to, first.tag);
  answer<msg::Done>();
  ask({"ann"}, msg::ForgetJob{});

  flood("bob");
  flood("cy");
  ask({"dee"}, msg::ForgetJob{});
  CHECK(refuses("3072 open requests"));
  ask({"root", true}, msg::ForgetJob{});
  CHECK(stage.none<msg::Answer>());
}

}  // namespace mesh::desk_door_test
