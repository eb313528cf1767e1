// What queues and projects take, what they refuse, and what they fill in.
#include "policy/admission.hpp"

#include <doctest/doctest.h>

namespace mesh {
namespace {

constexpr std::uint64_t hour_ms = 3'600'000;

msg::Policy lab() {
  return {.default_queue = "short",
          .queues = {{.name = "short",
                      .max_run_ms = hour_ms,
                      .default_cpus = 2,
                      .default_mem_bytes = 1024,
                      .default_project = "misc",
                      .default_spread = msg::Spread::pack,
                      .default_resources = {{.name = "scratch", .millis = 500}}},
                     {.name = "long", .users = {"a*"}},
                     {.name = "old", .closed = true}},
          .projects = {{.name = "misc"}, {.name = "moon", .users = {"ada"}}}};
}

std::string refusal(const Result<msg::JobSpec>& outcome) {
  REQUIRE_FALSE(outcome);
  CHECK(outcome.error().fault == Fault::bad_input);
  return outcome.error().message;
}

TEST_CASE("with no policy there is one queue, and a project is a free label") {
  const auto spec = admit({}, {.project = "my thesis", .cpus_unsaid = true});
  REQUIRE(spec);
  CHECK(*spec == msg::JobSpec{.queue = "default", .project = "my thesis"});
  CHECK(refusal(admit({}, {.queue = "gpu"})).starts_with("there is no queue 'gpu'; the only one"));
  CHECK(refusal(admit({}, {.project = "a\nb"})).starts_with("--project: a name"));
}

TEST_CASE("a queue fills in only what the job leaves unsaid") {
  const auto plain = admit(lab(), {.user = "bob", .cpus_unsaid = true});
  REQUIRE(plain);
  CHECK(*plain == msg::JobSpec{.item_timeout_ms = hour_ms,
                               .cpus = 2,
                               .mem_bytes = 1024,
                               .user = "bob",
                               .queue = "short",
                               .project = "misc",
                               .resources = {{.name = "scratch", .millis = 500}},
                               .spread = msg::Spread::pack});
  msg::JobSpec said{.item_timeout_ms = 5,
                    .mem_bytes = 7,
                    .user = "ada",
                    .queue = "short",
                    .project = "moon",
                    .resources = {{.name = "scratch"}},
                    .spread = msg::Spread::spread};
  const auto kept = admit(lab(), said);
  REQUIRE(kept);
  said.resources.clear();
  CHECK(*kept == said);
}

TEST_CASE("a refusal names its cause, and the choices that this user has") {
  CHECK(refusal(admit(lab(), {.user = "ada", .queue = "lng"})) ==
        "there is no queue 'lng'; with --queue, choose from short, long");
  CHECK(refusal(admit(lab(), {.user = "bob", .queue = "old"})) ==
        "the queue old is closed; with --queue, choose from short");
  CHECK(refusal(admit(lab(), {.user = "bob", .queue = "long"})) ==
        "the queue long does not admit the user bob; with --queue, choose from short");
  CHECK(refusal(admit(lab(), {.user = "bob", .project = "moon"})) ==
        "the project moon does not admit the user bob; with --project, choose from misc");
  CHECK(refusal(admit(lab(), {.user = "ada", .project = "mars"})) ==
        "there is no project 'mars'; with --project, choose from misc, moon");
  CHECK(refusal(admit(lab(), {.item_timeout_ms = 2 * hour_ms, .user = "ada"})) ==
        "the queue short lets an item run for 1h, not 2h; give a shorter --item-timeout, or with "
        "--queue, choose from long");
}

TEST_CASE("a service cannot outstay a queue's run time") {
  CHECK(refusal(admit(lab(), {.user = "ada"}, WorkSort::service)).ends_with("choose from long"));
  CHECK(admit(lab(), {.user = "ada", .queue = "long"}, WorkSort::service));
}

TEST_CASE("under a policy, a grace period is no way to outstay a stop") {
  msg::Policy policy = lab();
  policy.version = 1;
  const msg::JobSpec brief{.grace_ms = 600'000, .user = "ada", .queue = "long"};
  msg::JobSpec slow = brief;
  slow.grace_ms = hour_ms;
  CHECK(admit({}, {.grace_ms = hour_ms}));
  CHECK(admit(policy, brief));
  CHECK(refusal(admit(policy, slow)) ==
        "the queue long gives work 10m to stop, not 1h; give a shorter --grace");
  CHECK_FALSE(admit(policy, slow, WorkSort::service));
  CHECK_FALSE(readmit(policy, brief, slow));
  CHECK(readmit(policy, slow, slow));

  policy.queues[1].warning_grace_ms = hour_ms;
  CHECK(admit(policy, slow));
  ++slow.grace_ms;
  CHECK_FALSE(admit(policy, slow));
}

TEST_CASE("a queue's default project goes only to the users that it admits") {
  msg::Policy policy = lab();
  policy.queues[0].default_project = "moon";
  const auto project_in = [](const Result<msg::JobSpec>& spec) {
    REQUIRE(spec);
    return spec->project;
  };
  CHECK(project_in(admit(policy, {.user = "ada"})) == "moon");
  CHECK(project_in(admit(policy, {.user = "bob"})).empty());
  CHECK(project_in(readmit(policy, {.user = "bob", .queue = "short", .project = "misc"},
                           {.user = "bob", .queue = "short"}))
            .empty());
}

TEST_CASE("resources have plain names and bounded amounts, and are named once") {
  const auto asking = [](std::vector<msg::Amount> amounts) {
    return admit({}, {.resources = std::move(amounts)});
  };
  const msg::Amount one{.name = "a", .millis = 1};
  const msg::Amount other{.name = "b", .millis = 2};
  CHECK(asking({other, one})->resources == std::vector{one, other});
  CHECK(refusal(asking({one, other, one})).ends_with("keep one"));
  CHECK(refusal(asking({{.name = "a b", .millis = 1}})).starts_with("--resource: 'a b'"));
  CHECK_FALSE(asking({{.name = "gpus", .millis = 1}}));
  CHECK_FALSE(asking({{.name = "a", .millis = UINT64_MAX}}));
}

TEST_CASE("a change is judged by what it changes") {
  const msg::JobSpec before{.user = "bob", .queue = "old", .project = "gone"};
  msg::JobSpec changed = before;
  changed.priority = -1;
  const auto lowered = readmit(lab(), before, changed);
  REQUIRE(lowered);
  CHECK(*lowered == changed);

  changed.project = "moon";
  CHECK(refusal(readmit(lab(), before, changed)).starts_with("the project moon"));
  changed.project.clear();
  changed.queue = "short";
  const auto moved = readmit(lab(), before, changed);
  REQUIRE(moved);
  CHECK(moved->item_timeout_ms == hour_ms);

  changed = *moved;
  changed.item_timeout_ms = 0;
  CHECK(readmit(lab(), *moved, changed)->item_timeout_ms == hour_ms);
  changed.item_timeout_ms = hour_ms + 1;
  CHECK_FALSE(readmit(lab(), *moved, changed));
}

}  // namespace
}  // namespace mesh
