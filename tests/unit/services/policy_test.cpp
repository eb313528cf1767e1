// Services under the policy: admission, owners, hosts, limits and named resources.
#include "leader.hpp"

namespace mesh::test {
namespace {

msg::ServiceSpec of(const std::string& user, const std::string& name,
                    std::vector<msg::Amount> resources = {}) {
  msg::ServiceSpec spec = program(name);
  spec.work.front().user = user;
  spec.work.front().resources = std::move(resources);
  return spec;
}

struct Governed : Leader {
  Governed() {
    for (auto& [id, member] : fleet) member.record[0].host[0].as_root = true;
    show_fleet();
  }

  void apply(const msg::Policy& rules) {
    const Payload answer =
        commit(msg::ApplyPolicy{.based_on = policy.policy().version, .policy = {rules}});
    REQUIRE_MESSAGE(answer.is<msg::PolicyApplied>(), refusal_in(answer));
  }

  static std::string refusal_in(const Payload& answer) {
    return answer.as<msg::Failure>().value_or(Error{}).message;
  }

  std::string deploy(const msg::ServiceSpec& spec, bool fresh = false) {
    return refusal_in(commit(msg::DeployServices{.services = {spec}, .fresh = fresh}));
  }

  /// Answers the latest Reserve as a dispatcher would, and returns it.
  msg::Reserve grant(std::vector<std::uint32_t> overdrawn = {}) {
    pass(1s);
    const auto all = stage.take_all<msg::Reserve>();
    REQUIRE_FALSE(all.empty());
    stage.give(msg::JobGrants{.overdrawn = std::move(overdrawn)}, {}, all.back().tag);
    pass(1s);
    return all.back().message;
  }
};

TEST_CASE_FIXTURE(Governed, "a service is admitted to a queue as a job is, unless that ends work") {
  apply({.default_queue = "short",
         .queues = {{.name = "short", .max_run_ms = 60'000},
                    {.name = "web", .users = {"ada"}, .default_project = "site"}},
         .projects = {{.name = "site"}}});
  msg::ServiceSpec spec = of("ada", "s");
  CHECK(deploy(spec).find("takes no services; with --queue, choose from web") != std::string::npos);
  spec.work.front().queue = "web";
  CHECK(deploy(spec).empty());
  CHECK(view("s").user == "ada");
  CHECK(view("s").project == "site");

  spec.name = "other";
  spec.work.front().user = "eve";
  CHECK(deploy(spec).find("does not admit the user eve") != std::string::npos);
}

TEST_CASE_FIXTURE(Governed, "another user takes over no name, kept view, group or channel") {
  msg::ServiceSpec first = of("ada", "s");
  first.group = "pair";
  run_on(bob, first);
  CHECK(deploy(of("eve", "s")).starts_with("the service s is ada's"));
  CHECK(deploy(of("eve", "s"), true).starts_with("the service s is ada's"));

  msg::ServiceSpec mate = of("eve", "mate");
  mate.group = "pair";
  CHECK(deploy(mate).starts_with("the group pair"));
  CHECK(
      refusal_in(commit(msg::DeployServices{.services = {of("eve", "tap")},
                                            .channels = {{.name = "c", .from = "s", .to = "tap"}}}))
          .starts_with("channel c would join"));

  commit(msg::UndeployService{.name = "s"});
  obey(bob, msg::Phase::ended);
  CHECK(deploy(of("eve", "s")).starts_with("the service s is ada's"));
  commit(msg::UndeployService{.name = "s", .purge = true});
  CHECK(deploy(of("eve", "s")).empty());
}

TEST_CASE_FIXTURE(Governed, "a service leaves a member that its queue no longer has") {
  run_on(bob, of("ada", "s"));
  apply({.default_queue = "default", .queues = {{.name = "default", .hosts = {"cat"}}}});
  CHECK(target_of("s") == cat);
  CHECK(view("s").why.find("bob: not a host of the queue default") != std::string::npos);
}

TEST_CASE_FIXTURE(Governed, "a member that is not root takes only its own user's services") {
  for (auto& [id, member] : fleet) {
    member.record[0].host[0].as_root = false;
    member.record[0].host[0].user = "ada";
  }
  show_fleet();
  deploy(of("eve", "s"));
  CHECK(view("s").why.find("does not list eve as its guest") != std::string::npos);
  apply({.guests = {{.hosts = {"bob"}, .users = {"eve"}}}});
  CHECK(member_of(service("s")) == bob);
}

TEST_CASE_FIXTURE(Governed, "services alone stay within a limit, and one that moves counts once") {
  apply({.limits = {{.name = "one-each", .each_user = true, .resource = "items", .most = 1000}}});
  run_on(bob, of("ada", "first"));
  run_on(bob, of("eve", "hers"));
  deploy(of("ada", "second"));
  CHECK(view("second").why.find("limit one-each: it needs 1, and other services use 1 of 1") !=
        std::string::npos);

  commit(msg::MoveService{.name = "first", .member = "cat"});
  CHECK(target_of("first") == cat);
  CHECK(grant().charges.size() == 2);
  CHECK(stage.take<msg::ChargeSources>()->members == std::vector{MemberId::none, bob});
  CHECK(orders[cat].assignments.at(0).granted);
  end_move("first", true);
  CHECK(service("second").instance.empty());

  commit(msg::UndeployService{.name = "first", .purge = true});
  obey(cat, msg::Phase::ended);
  CHECK_FALSE(service("second").instance.empty());
}

TEST_CASE_FIXTURE(Governed, "all the ranks of a lockstep group have to fit under a limit") {
  apply({.limits = {{.name = "few", .resource = "items", .most = 2000}}});
  msg::ServiceSpec spec = of("ada", "s");
  spec.group_size = 3;
  deploy(spec);
  CHECK_FALSE(table().is_placed(service("s")));
  CHECK(view("s").why ==
        "its 3 ranks are over limit few: it needs 3, and other services use 0 of 2");
  spec.group_size = 2;
  deploy(spec);
  CHECK(grant().charges.size() == 2);
  deploy(of("ada", "more"));
  CHECK(service("more").instance.empty());
}

TEST_CASE_FIXTURE(Governed, "services that wait under a lowered limit do not block each other") {
  apply({.limits = {{.name = "few", .resource = "items", .most = 2000}}});
  deploy(of("ada", "first"));
  deploy(of("ada", "second"));
  const auto load = [&](const std::string& name) {
    REQUIRE_FALSE(service(name).instance.empty());
    obey(member_of(service(name)), msg::Phase::loading);
  };
  const auto is_granted = [&](const std::string& name) {
    const auto& all = orders[member_of(service(name))].assignments;
    return std::any_of(all.begin(), all.end(), [&](const auto& one) {
      return one.granted && one.service == service(name).id;
    });
  };
  load("first");
  load("second");
  apply({.limits = {{.name = "few", .resource = "items", .most = 1000}}});
  grant();
  CHECK(is_granted("first"));
  CHECK_FALSE(is_granted("second"));
  CHECK(view("second").why == "limit few: it needs 1, and other services use 1 of 1");

  apply({.limits = {{.name = "few", .resource = "items", .most = 2000}}});
  grant();
  CHECK(is_granted("second"));
}

TEST_CASE_FIXTURE(Governed,
                  "a service goes where its resource is, and waits for jobs to leave it") {
  fleet[cat].record[0].host[0].resources = {{.name = "scratch", .millis = 2000}};
  show_fleet();
  deploy(of("ada", "s", {{.name = "scratch", .millis = 1500}}));
  REQUIRE(member_of(service("s")) == cat);
  obey(cat, msg::Phase::loading);

  const msg::Reserve reserve = grant({0});
  REQUIRE(reserve.charges.size() == 1);
  CHECK(reserve.charges[0].user == "ada");
  CHECK(reserve.charges[0].resources.at(0).millis == 1500);
  CHECK_FALSE(orders[cat].assignments.at(0).granted);
  CHECK(view("s").why == "waits for jobs' items to leave what it needs of resource scratch");
  grant();
  CHECK(orders[cat].assignments.at(0).granted);

  deploy(of("ada", "more", {{.name = "scratch", .millis = 1000}}));
  CHECK(view("more").why ==
        "no member can take it: ann: no scratch; bob: no scratch; cat: resource scratch: it needs "
        "1, and other services use 1.5 of 2");
}

}  // namespace
}  // namespace mesh::test
