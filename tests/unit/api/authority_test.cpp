// Who may make which request, and what stays of an answer about another's work.
#include "api/authority.hpp"

#include <doctest/doctest.h>

#include <map>
#include <set>

#include "api/redaction.hpp"
#include "schema/api.hpp"
#include "schema/backup.hpp"
#include "schema/blob_copy.hpp"
#include "schema/blobs.hpp"
#include "schema/inputs.hpp"
#include "schema/metrics.hpp"
#include "schema/policy_book.hpp"
#include "schema/shell.hpp"
#include "schema/sums.hpp"

namespace mesh {
namespace {

using msg::InstanceId;
using Names = std::set<std::string>;

constexpr JobId anns_job{1};
constexpr JobId old_job{2};
constexpr MemberId laptop{9};

/// Ann has a job, the service `cache` in the group `web`, and a blob. Ada administers.
class Lab : public Owners {
 public:
  const msg::Policy& policy() const override { return rules; }
  Result<std::string> of_job(JobId job) const override {
    if (job == old_job) return std::string{};
    return anns_if(job == anns_job);
  }
  Result<std::string> of_service(const std::string& name) const override {
    return anns_if(name == "cache");
  }
  Result<std::string> of_instance(InstanceId instance) const override {
    return anns_if(instance == InstanceId{4});
  }
  std::vector<std::string> of_group(const std::string& name) const override {
    return name == "web" ? std::vector<std::string>{"ann"} : std::vector<std::string>{};
  }
  bool may_run(JobId job, MemberId member) const override {
    return has_guest && job == anns_job && member == laptop;
  }
  Result<bool> names_blob(const Caller& caller, const std::string& hash) const override {
    return hash == "abc" && caller.owns("ann");
  }

  Names allowed(const Payload& request) const {
    Names names;
    for (const auto& [name, caller] : callers_) {
      if (authorise(request, {caller, *this, &target})) names.insert(name);
    }
    return names;
  }

  std::string refusal(const std::string& name, const Payload& request) const {
    return authorise(request, {callers_.at(name), *this}).error().message;
  }

  /// The laptop may run Ann's work, whoever invited it.
  bool has_guest = false;
  msg::Policy rules{.administrators = {"ad?"}};
  msg::MemberRecord target{.name = "m", .host = {{.user = "ann"}}};

 private:
  static Result<std::string> anns_if(bool found) {
    if (!found) return bad_input("there is none such");
    return std::string{"ann"};
  }

  std::map<std::string, Caller> callers_{{"ann", {"ann"}},
                                         {"bob", {"bob"}},
                                         {"ada", {"ada"}},
                                         {"keeper", {"kim", true}},
                                         {"root", {"root", true}},
                                         {"ann's worker", {"ann", true, laptop}},
                                         {"ada's worker", {"ada", true, laptop}},
                                         {"root's worker", {"root", true, laptop}},
                                         {"nobody's worker", {"", true, laptop}}};
};

const Names owners{"ann", "ann's worker", "root"};
const Names administrators{"ada", "keeper", "root"};
const Names managers{"ann", "ann's worker", "ada", "keeper", "root"};

TEST_CASE_FIXTURE(Lab, "only the owner and root read a job's output, or say what it runs") {
  for (const Payload& request : std::vector<Payload>{
           msg::ResultsQuery{.job = anns_job}, msg::Peek{.job = anns_job},
           msg::JobImageQuery{.job = anns_job}, msg::RetryJob{.job = anns_job},
           msg::MarkFetched{.job = anns_job}, msg::NotePicture{.job = anns_job},
           msg::FoldImage{.job = anns_job}, msg::ServiceOutputQuery{.instance = InstanceId{4}}}) {
    CAPTURE(request.kind());
    CHECK(allowed(request) == owners);
  }
  CHECK(refusal("bob", msg::Peek{.job = anns_job}) ==
        "job 1 belongs to ann, and you are bob; only its owner and root may do this, so ask ann");
}

TEST_CASE_FIXTURE(Lab, "only those who can read every user's output make a backup") {
  for (const Payload& request : std::vector<Payload>{
           msg::ReadBackup{}, msg::CloseBackup{}, msg::HoldBlobs{}, msg::BlobPull{.hash = "abc"}}) {
    CAPTURE(request.kind());
    CHECK(allowed(request) == Names{"keeper", "root"});
  }
  CHECK(refusal("ada", msg::ReadBackup{}).starts_with("a backup holds every user's output"));
}

TEST_CASE_FIXTURE(Lab, "an administrator also stops, changes and moves anybody's work") {
  for (const Payload& request : std::vector<Payload>{
           msg::CancelJob{.job = anns_job}, msg::ModifyJob{.job = anns_job},
           msg::ForgetJob{.job = anns_job}, msg::HoldJob{.job = anns_job},
           msg::UndeployService{.name = "cache"}, msg::MoveService{.name = "cache"},
           msg::UnpinService{.name = "cache"}, msg::ReformGroup{.name = "web"}}) {
    CAPTURE(request.kind());
    CHECK(allowed(request) == managers);
  }
  CHECK(refusal("bob", msg::CancelJob{.job = anns_job}) ==
        "job 1 belongs to ann, and you are bob; ask ann, or an administrator: ad?, root or "
        "whoever runs a member");
}

TEST_CASE_FIXTURE(Lab, "members, the policy and the shell are for administrators, not workers") {
  for (const Payload& request : std::vector<Payload>{
           msg::SetMode{}, msg::RemoveMember{}, msg::StopMember{}, msg::SteerScheduler{},
           msg::ApplyPolicy{}, msg::SetSupply{}, msg::ShellInspect{}, msg::ShellTail{},
           msg::ShellTrace{}, msg::ShellActorsQuery{}, msg::ShellRaftQuery{}}) {
    CAPTURE(request.kind());
    CHECK(allowed(request) == administrators);
  }
}

TEST_CASE_FIXTURE(Lab, "any user reads the mailboxes' depths and the commit latency") {
  CHECK(allowed(msg::MailboxesQuery{}).contains("bob"));
  CHECK(allowed(msg::CommitLatencyQuery{}).contains("bob"));
}

TEST_CASE_FIXTURE(Lab, "only those who hold the keys change the policy's plugins or guests") {
  rules.version = 4;
  rules.guests = {{.users = {"bob"}}};
  rules.plugins = {{.name = "site", .hash = "abc"}};
  const Names keepers{"keeper", "root"};
  msg::ApplyPolicy apply;
  apply.policy = {rules};
  apply.based_on = 4;
  msg::Policy& wanted = apply.policy.front();
  wanted.queues = {{.name = "short"}};
  CHECK(allowed(apply) == administrators);

  // Version 5 may be on its way, and have neither.
  apply.based_on = 5;
  CHECK(allowed(apply) == keepers);
  apply.based_on = 4;

  wanted.plugins.front().hash = "def";
  CHECK(allowed(apply) == keepers);
  CHECK(refusal("ada", apply).find("change the policy's plugins") != std::string::npos);
  wanted.plugins = rules.plugins;
  wanted.guests.front().users.emplace_back("ada");
  CHECK(allowed(apply) == keepers);
  CHECK(refusal("ada", apply).find("change the policy's guests") != std::string::npos);
}

TEST_CASE_FIXTURE(Lab, "a job that is not there yet cannot be cancelled ahead of its owner") {
  CHECK(allowed(msg::CancelJob{.job = JobId{3}}) == administrators);
  CHECK(allowed(msg::ReformGroup{.name = "later"}) == administrators);
}

TEST_CASE_FIXTURE(Lab, "work that names no user belongs to those who run the fleet") {
  CHECK(allowed(msg::Peek{.job = old_job}) == Names{"keeper", "root", "nobody's worker"});
}

TEST_CASE_FIXTURE(Lab, "nobody deploys over another's name, into their group, or onto a channel") {
  const Names ann{"ann", "ann's worker"};
  CHECK(allowed(msg::DeployServices{.services = {{.name = "new"}}}).size() == 9);
  CHECK(allowed(msg::DeployServices{.services = {{.name = "new"}, {.name = "cache"}}}) == ann);
  CHECK(allowed(msg::DeployServices{.services = {{.name = "new", .group = "web"}}}) == ann);
  CHECK(allowed(msg::DeployServices{.channels = {{.from = "cache", .to = "new"}}}) == ann);
  CHECK(allowed(msg::DeployServices{.channels = {{.from = "new", .to = "cache"}}}) == ann);
}

TEST_CASE_FIXTURE(Lab, "a hash reads a blob only for those whose work names it") {
  CHECK(allowed(msg::BlobRead{.hash = "abc"}) == Names{"ann", "ann's worker", "keeper", "root"});
}

TEST_CASE_FIXTURE(Lab, "a member looks at its files only for those whose work it would run") {
  const msg::CheckJob check{.spec = encode(msg::JobSpec{.user = "ann"}).copy()};
  CHECK(allowed(check) == Names{"ann", "ann's worker"});
  rules.guests = {{.users = {"bob"}}};
  CHECK(allowed(check) == Names{"ann", "ann's worker", "bob"});
}

TEST_CASE_FIXTURE(Lab, "an invitation gives no more than its maker has") {
  const Names keepers{"keeper", "root"};
  CHECK(allowed(msg::InviteQuery{}) == keepers);
  CHECK(allowed(msg::InviteQuery{.worker = true, .invited_by = "ada"}) == administrators);
  CHECK(allowed(msg::InviteQuery{.worker = true, .invited_by = "ann"}) == keepers);
  CHECK(allowed(msg::InviteQuery{.client = "ada"}) == administrators);
  CHECK(allowed(msg::InviteQuery{.client = "ann", .invited_by = "ada"}) == keepers);
  CHECK(allowed(msg::InviteQuery{.client = "root"}) == Names{"root"});
}

TEST_CASE_FIXTURE(Lab, "what the table does not list is for members' own actors alone") {
  CHECK(allowed(msg::BlobAdopt{}).empty());
  CHECK(authorise(msg::BlobAdopt{}, {Caller{}, *this}));
}

bool holds_secret(const Payload& answer) {
  return as_text(answer.bytes()).find("secret") != std::string_view::npos;
}

TEST_CASE("others see a job's needs and reasons, and nothing that it was given or has printed") {
  const std::string secret = "secret";
  const std::string reason = "it crashed; it last printed: secret";
  const msg::JobSpec spec{.key = secret,
                          .item_list = secret,
                          .command = {secret},
                          .shell = secret,
                          .programs = {{.name = "p.so", .hash = secret}},
                          .setup = secret,
                          .cwd = secret,
                          .env = {secret},
                          .cpus = 4,
                          .sent = secret,
                          .user = "ann",
                          .terminal = 77};
  const Payload answer = msg::JobViews{.jobs = {{.waiting = reason,
                                                 .spec = encode(spec).copy(),
                                                 .verdicts = {{.why = reason}},
                                                 .last_results = {{.why = secret}},
                                                 .first_failures = {{.why = secret}},
                                                 .user = "ann"}}};
  CHECK(redacted(answer, {"ann"}).copy() == answer.copy());
  CHECK(redacted(answer, {"root"}).copy() == answer.copy());
  for (const Caller& other : {Caller{"bob"}, Caller{"kim", true}, Caller{"root", false, laptop}}) {
    const Payload shown = redacted(answer, other);
    CHECK(!holds_secret(shown));
    const msg::JobView view = shown.as<msg::JobViews>().value().jobs.at(0);
    CHECK(view.waiting == "it crashed");
    CHECK(decode<msg::JobSpec>(view.spec) ==
          msg::JobSpec{.programs = {{.name = "p.so"}}, .cpus = 4, .user = "ann"});
  }
}

TEST_CASE("what a service last printed is for its owner") {
  const std::string why = "it ended; it last printed: secret";
  const Payload views =
      msg::ServiceViews{.services = {{.why = why, .outcome_failure = why, .user = "ann"}}};
  CHECK(holds_secret(redacted(views, {"ann"})));
  CHECK(!holds_secret(redacted(views, {"bob"})));
  CHECK(!holds_secret(redacted(msg::Decisions{.decisions = {{.text = why}}}, {"bob"})));
}

TEST_CASE_FIXTURE(Lab, "an open job's inputs are its owner's, and those workers' that may run it") {
  CHECK(allowed(msg::AddItems{.job = anns_job, .count = 1, .close = true}) == owners);
  CHECK(allowed(msg::InputsQuery{.job = anns_job}) == owners);
  CHECK(allowed(msg::AddItems{.job = anns_job, .close = true}) ==
        allowed(msg::CancelJob{.job = anns_job}));

  has_guest = true;
  const Names readers = allowed(msg::InputsQuery{.job = anns_job});
  CHECK(readers.contains("ada's worker"));
  CHECK(!readers.contains("ada"));
  CHECK(allowed(msg::AddItems{.job = anns_job, .count = 1}) == owners);
}

}  // namespace
}  // namespace mesh
