// Deploying and showing lockstep groups.
#include "fake_member.hpp"

namespace mesh::test {
namespace {

using msg::InstanceId;
using msg::ServiceState;

/// `life` is in its second epoch, on m2 and m3.
struct Grouping : CommandLine {
  Grouping() {
    const auto rank = [](MemberId now, std::uint64_t number) {
      return msg::LockstepRankView{
          .member = now,
          .state = ServiceState::running,
          .steps = 41 - number,
          .step_us = 1500,
          .homes = {{InstanceId{4 + number}, MemberId{1 + number}}, {InstanceId{6 + number}, now}}};
    };
    services = {
        {.name = "life",
         .native = true,
         .state = ServiceState::running,
         .member = MemberId{2},
         .lockstep = {{.epoch = 2, .ranks = {rank(MemberId{2}, 0), rank(MemberId{3}, 1)}}}}};
    member.answer<msg::DeployServices>(msg::ServiceTickets{.services = {{.name = "life"}}});
  }

  msg::LockstepView& group() { return services.front().lockstep.front(); }

  msg::ServiceSpec sent(const Words& words) {
    const Ended ended = mesh(words);
    REQUIRE_MESSAGE(ended.code == 0, ended.err);
    CHECK(has(ended.err, "life runs on m2, m3"));
    return member.heard<msg::DeployServices>().back().services.at(0);
  }

  static Words deploy(Words options) {
    options.insert(options.begin(), {"deploy", "life", "--program", MESH_COUNTER});
    return options;
  }

  /// The keys begin on line 3.
  Words apply(const std::string& keys) {
    return {"apply",
            scratch.write("f.toml", "[service.life]\nprogram = '" MESH_COUNTER "'\n" + keys)};
  }

  void check_refused(const Words& words, const std::string& message) {
    const Ended ended = mesh(words);
    CHECK_MESSAGE((ended.code == 2 && has(ended.err, message)), ended.err, " lacks ", message);
    CHECK(member.heard<msg::DeployServices>().empty());
  }
};

TEST_CASE_FIXTURE(Grouping, "a size or a list of members makes a service a lockstep group") {
  member.listen(folder);
  for (const Words& words : {deploy({"--group-size", "2"}), apply("group_size = 2")}) {
    const msg::ServiceSpec life = sent(words);
    CHECK((life.group_size == 2 && life.members.empty()));
  }
  const auto check_listed = [&](const Words& words) {
    const msg::ServiceSpec life = sent(words);
    CHECK((life.group_size == 2 && life.members == Words{"m3", "m1"}));
  };
  check_listed(deploy({"--members", "m3, m1"}));
  check_listed(apply("members = ['m3', 'm1']"));
  check_listed(apply("members = 'm3,m1'\ngroup-size = 2"));
}

TEST_CASE_FIXTURE(Grouping, "a lockstep group that cannot be meant is refused before it is sent") {
  member.listen(folder);
  check_refused(deploy({"--group-size", "0"}), "from 1 to 16");
  check_refused(deploy({"--group-size", "17"}), "from 1 to 16");
  check_refused(deploy({"--members", "m1,,m2"}), "--members: a name is missing");
  check_refused(deploy({"--members", "m1,m1"}), "--members: m1 is listed twice");
  check_refused(deploy({"--members", "m1,m9"}), "--members: no member is named 'm9'");
  check_refused(deploy({"--members", "a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q"}), "at most 16 ranks");
  check_refused(deploy({"--members", "m1", "--group-size", "2"}), "is 2, but --members lists 1");
  check_refused(deploy({"--members", "m1", "--on", "m1"}), "both say where it starts");
  check_refused(deploy({"--group-size", "2", "--on", "m1"}), "list them in --members");
  check_refused(deploy({"--group-size", "2", "--port", "80"}), "--port does not go with");
  check_refused({"deploy", "life", "--group-size", "2", "true"}, "--group-size needs --program");

  check_refused(apply("group_size = '2'"),
                "f.toml:3: group_size: the value must be a whole number");
  check_refused(apply("members = 2"), "f.toml:3: members: the value must be a list of names");
  check_refused(apply("members = []"), "f.toml:3: members: ");
  check_refused(apply("group_size = 2\ngroup = 'g'"),
                "f.toml:4: group keeps services on one member, and group-size spreads");
  check_refused(apply("[group.g]\nmembers = ['m1']"), "f.toml:4: members: a lockstep group is one");
  check_refused(apply("group_size = 2\n[group.g]\nservices = ['life']"),
                "f.toml:5: services: life is a lockstep group");
}

TEST_CASE_FIXTURE(Grouping, "a lockstep group shows its members, its epoch and its slowest rank") {
  member.listen(folder);
  CHECK(mesh({"services"}).out ==
        "NAME  STATE    MEMBER  ADDRESS  MOVES  GAP MS  EPOCH  STEP\n"
        "life  running  m2,m3   -        0      -       2      40\n");
  const std::string rows = "1     m3      running  40    1500";
  CHECK(has(mesh({"group", "life"}).out, rows));
  CHECK(has(mesh({"explain", "life"}).out, rows));
  const std::string json = mesh({"group", "life", "--json"}).out;
  CHECK(json == mesh({"services", "--json"}).out);
  CHECK(has(json, R"("group_size":2,"members":["m2","m3"],"epoch":2,"step":40,)"));
}

TEST_CASE_FIXTURE(Grouping, "a proposal says how to accept it, and a re-form that fails says why") {
  group().proposal = {MemberId{2}, MemberId{1}};
  group().proposal_why = "m3 is slow";
  member.on<msg::ReformGroup>([&](const auto& /*reform*/) {
    services.front().outcome_failure = "m1 has gone";
    return msg::ServiceTickets{.services = {{.name = "life"}}};
  });
  member.listen(folder);
  const Ended shown = mesh({"group", "life"});
  CHECK(has(shown.out, "m3 is slow"));
  CHECK((has(shown.err, "life could run on m2, m1") && has(shown.err, "group life reform")));
  const Ended reformed = mesh({"group", "life", "reform"});
  CHECK((reformed.code == 1 && has(reformed.err, "life was not re-formed: m1 has gone")));
}

TEST_CASE_FIXTURE(Grouping, "logs gives every rank's lines by epoch, and one rank's exact bytes") {
  member.on<msg::ServiceOutputQuery>([](const auto& query) {
    const std::string all = fmt::format("{0}a\n{0}b", raw(query.instance));
    return msg::ServiceOutput{.offset = query.offset,
                              .bytes = to_bytes(as_bytes(all.substr(query.offset)))};
  });
  member.listen(folder);
  CHECK(mesh({"logs", "life"}).out == "4a\n4b\n5a\n5b\n6a\n6b\n7a\n7b\n");
  CHECK(mesh({"logs", "life", "--item", "1"}).out == "5a\n5b7a\n7b");
  CHECK(mesh({"logs", "life", "--item", "0", "--tag"}).out == "0\t4a\n0\t4b\n0\t6a\n0\t6b\n");
  CHECK(has(mesh({"logs", "life", "--json"}).out, R"("stdout":"7a\n7b","rank":1)"));
  CHECK(mesh({"logs", "life", "--item", "2"}).code == 2);
}

TEST_CASE_FIXTURE(Grouping, "drain waits for a rank that is not the first") {
  fleet.members[2].record[0].mode = msg::Mode::draining;
  member.answer<msg::SetMode>(msg::Done{});
  int looks = 0;
  member.on<msg::ActivityQuery>([&](const auto& /*query*/) {
    if (++looks == 3) group().ranks[1].member = MemberId{1};
    return msg::Activity{};
  });
  member.listen(folder);
  CHECK(has(mesh({"drain", "m3"}).err, "waiting for service life on m3"));
  CHECK(member.heard<msg::ActivityQuery>().size() == 3);
}

}  // namespace
}  // namespace mesh::test
