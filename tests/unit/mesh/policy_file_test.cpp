// A policy file is read for its meaning, each mistake has its line, and a policy prints as a file.
#include "input/policy_file.hpp"

#include <doctest/doctest.h>

#include <csignal>

#include "policy/flaws.hpp"
#include "policy/rules.hpp"
#include "show/policy_text.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

using Names = std::vector<std::string>;

PolicyFile read_text(const std::string& text) {
  return read_policy({.name = "lab.toml", .content = text}, [](const std::string& path) {
    return path == "site.so" ? Result<std::string>{std::string(64, 'a')}
                             : bad_input("cannot open {}", path);
  });
}

std::string mistakes_in(const std::string& text) {
  std::string all;
  for (const AtLine& mistake : read_text(text).mistakes) all += mistake.text + "\n";
  return all;
}

msg::Policy sound(const std::string& text) {
  REQUIRE(mistakes_in(text) == "");
  return read_text(text).policy;
}

std::string changes(const std::string& before, const std::string& after) {
  return joined(policy_changes(sound(before), sound(after)), "\n");
}

const std::string everything = R"(administrators = "@staff"
default-queue = "low"
[groups]
users = { staff = ["grace", "ada"], none = [], all = ["@staff", "@none", "s*"] }
queues = { both = ["low", "high"] }
projects = { mine = ["p"] }
hosts = { gpus = ["gpu-*", "big"] }
[[guests]]
users = ["@all"]
[fair_share]
half_life = "1d12h"
gpu_cost = 2.5
[queues.low]
description = "a \"quoted\"\nline"
closed = true
max_run_time = "1:30:00"
weights = { "@staff" = 2, "s*" = 0.5, ada = 3 }
warning_signal = "usr1"
warning_grace = "0s"
defaults = { cpus = 2, mem = "1.5G", project = "p", placement = "pack", resources = { m = 0.5 } }
[queues.high]
priority = 1
hosts = "@gpus"
preempts = "*"
[projects.p]
users = ["@staff"]
[resources]
m = 2.125
scratch = { "@gpus" = 1, "gpu-2" = 4 }
[limits.l]
each = ["user", "host"]
queues = "@both"
projects = "@mine"
gpus = 0.5
mem = "1T"
resources = { m = 1 }
[plugins.site]
file = "site.so"
deadline = "250ms"
)";

TEST_CASE("a policy file has its groups written out and its units converted") {
  const msg::Policy policy = sound(everything);
  CHECK(policy.administrators == Names{"ada", "grace"});
  CHECK(policy.guests.at(0).users == Names{"ada", "grace", "s*"});
  CHECK(policy.half_life_ms == 36 * 3'600'000);
  const msg::QueueRules& low = rules_of(policy, "low");
  CHECK(low.max_run_ms == 5'400'000);
  CHECK(low.order == msg::QueueOrder::fair_share);
  CHECK(weight_of(low, "ada") == 3);
  CHECK(weight_of(low, "grace") == 2);
  CHECK(weight_of(low, "sam") == 0.5);
  CHECK(low.warning_signal == SIGUSR1);
  CHECK(low.warning_grace_ms == 0);
  CHECK(low.default_mem_bytes == 1536U << 20U);
  CHECK(low.default_spread == msg::Spread::pack);
  CHECK(rules_of(policy, "high").preempts == Names{"low"});
  CHECK(policy.supplies ==
        std::vector<msg::Supply>{{.name = "m", .millis = 2125},
                                 {.name = "scratch", .hosts = {"gpu-*"}, .millis = 1000},
                                 {.name = "scratch", .hosts = {"gpu-2"}, .millis = 4000},
                                 {.name = "scratch", .hosts = {"big"}, .millis = 1000}});
  REQUIRE(policy.limits.size() == 3);
  CHECK(policy.limits[0] == msg::Limit{.name = "l",
                                       .projects = {"p"},
                                       .queues = {"high", "low"},
                                       .each_user = true,
                                       .each_host = true,
                                       .resource = "gpus",
                                       .most = 500});
  CHECK(policy.plugins.at(0).hash == std::string(64, 'a'));
}

TEST_CASE("a policy prints as a file that means the same") {
  const msg::Policy policy = sound(everything);
  CHECK(same_rules(sound(policy_toml(policy)), policy));
  CHECK(policy_toml(sound("")).empty());
  CHECK(same_rules(sound("\xef\xbb\xbf[queues.a]\r\n"), sound("default_queue='a'\nqueues.a={}")));
}

TEST_CASE("each mistake in a policy file is reported once, at its line") {
  struct Case {
    std::string text;
    int line;
    std::string words;
  };
  const std::vector<Case> cases{
      {"\n[queues.a\n", 2, "expected"},
      {"[queues.a]\n[queues.a]\n", 2, "redefine"},
      {"\n[queue.a]\n", 2, "did you mean 'queues'?"},
      {"[queues.a]\nprioirty = 1\n", 2, "did you mean 'priority'?"},
      {"[queues.a]\npriority = '1'\n", 2, "whole number"},
      {"[queues.a]\nclosed = 'yes'\n", 2, "true or false"},
      {"[queues.a]\nmax_run_time = 60\n", 2, "missing its unit"},
      {"[queues.a]\nmax_run_time = '0s'\n", 2, "longer than 0"},
      {"[queues.a]\nmax_run_time = '1h'\nmax-run-time = '2h'\n", 3, "twice"},
      {"[queues.a]\nadministrators = ['a']\n", 2, "above the file's first"},
      {"[queues.'a b']\n", 1, "cannot name a queue"},
      {"\n[[queues]]\nname = 'a'\n", 2, "[queues.NAME]"},
      {"\n[queues.a]\n[queues.b]\n", 2, "default_queue"},
      {"default_queue = 'bach'\n[queues.batch]\n", 1, "did you mean 'batch'?"},
      {"[queues.a]\nusers = []\n", 2, "no user at all"},
      {"[groups.users]\ng = []\n[limits.l]\nusers = '@g'\ncpus = 1\n", 4, "no user at all"},
      {"[groups.hosts]\ng = []\n[[guests]]\nusers = 'a'\nhosts = '@g'\n", 5, "no host at all"},
      {"\n[[guests]]\nhosts = 'a'\n", 2, "add users"},
      {"[queues.a]\nusers = [\n'a',\n'@b']\n", 4, "no group of users '@b'"},
      {"[groups.users]\ng = 'a'\n[queues.a]\nusers = 'g'\n", 4, "write \"@g\""},
      {"[queues.a]\nusers = 'a, b'\n", 2, "not a name"},
      {"[queues.a]\nusers = 'ada\u00a0'\n", 2, "no space"},
      {"[queues.a]\nusers = ['a', 'a']\n", 2, "twice"},
      {"[groups.users]\na = '@b'\nb = '@a'\n", 3, "@a holds @b holds @a"},
      {"[queues.a]\norder = 'first-come'\nweights = { a = 1 }\n", 2, "fair-share"},
      {"[queues.a.weights]\na = 1\nb = nan\n", 3, "a weight must be"},
      {"[queues.default]\n[queues.b]\npreempts = 'default'\n", 3, "lower priority"},
      {"[queues.a]\nwarning_signal = 'LOUD'\n", 2, "not a signal"},
      {"[queues.a]\nmax_run_time = '1h'\n[queues.a.defaults]\nitem_timeout = '2h'\n", 4, "above"},
      {"[queues.a]\ndefaults.cpus = 8\n[limits.l]\ncpus = 4\n", 2, "above the limit l"},
      {"[queues.a]\ndefaults.project = 'p'\n", 2, "no project 'p'"},
      {"[resources]\ngpus = 1\n", 2, "reserved"},
      {"[resources]\na = -1\n", 2, "not negative"},
      {"[resources]\na = 0.0001\n", 2, "0.001"},
      {"[resources]\na = 9223372036854775807\n", 2, "1000000000"},
      {"[resources.a]\nn.lab = 1\n", 2, "needs quotes"},
      {"\n[limits.l]\neach = 'user'\n", 2, "bounds nothing"},
      {"[limits.l]\ncpus = 1\neach = 'group'\n", 3, "\"user\""},
      {"[limits.l]\ncpus = 1\nmem = '1G'\nqueues = 'q*'\n", 4, "no queue 'q*'"},
      {"[limits.l]\nmem = 64\n", 2, "missing its unit"},
      {"[plugins.p]\nfile = 'gone.so'\n", 2, "cannot open gone.so"},
      {"[plugins.p]\nfile = 'site.so'\nsha256 = 'ab'\n", 3, "correct one"},
      {"[fair_share]\nhalf_life = '1ms'\n", 2, "from 1s"},
      {"\n" + joined(Names(50'000, "a"), ".") + " = 1\n", 2, "parts"}};
  for (const Case& one : cases) {
    const std::string found = mistakes_in(one.text);
    CAPTURE(found);
    CAPTURE(shortened(one.text, 200));
    CHECK(found.starts_with(fmt::format("lab.toml:{}: ", one.line)));
    CHECK(found.find(one.words) != std::string::npos);
    CHECK(read_text(one.text).mistakes.size() == 1);
  }
}

TEST_CASE("all the mistakes of a policy file come at once, in the order of their lines") {
  const auto found =
      read_text("[limits.z]\ncpus = 'x'\n[queues.a]\npreempts = 'a'\nhots = 'n'\n").mistakes;
  REQUIRE(found.size() == 3);
  CHECK(found[0].line == 2);
  CHECK(found[1].line == 4);
  CHECK(found[2].line == 5);
}

TEST_CASE("too many queues, and groups that nest too deep, are mistakes") {
  std::string queues = "[queues.default]\n";
  for (std::size_t at = 0; at < policy_bounds.queues; ++at)
    queues += fmt::format("[queues.q{}]\n", at);
  CHECK(mistakes_in(queues).find("257 queues are over the limit") != std::string::npos);
  std::string groups = "[groups.users]\n";
  for (int at = 0; at < 100; ++at) groups += fmt::format("g{} = '@g{}'\n", at, at + 1);
  CHECK(mistakes_in(groups + "g100 = 'a'").find("nest at most") != std::string::npos);
}

TEST_CASE("the difference between two policies is one of meaning") {
  CHECK(changes("[queues.a]\nusers = ['y', 'x']\nmax_run_time = '90m'\npriority = 0\n",
                "groups.users.g = ['x', 'y']\nqueues.a = { max_run_time = '1.5h', users = '@g' }")
            .empty());
  CHECK(changes("[queues.a]\n[projects.p]\nusers = 'x'\n[resources]\nm = 1\nn = 1\n",
                "[queues.a]\nusers = 'x'\n[resources]\nm = 1.5\n[limits.l]\nitems = 2\n") ==
        R"(~ queues.a.users: all -> ["x"]
- resources.n = 1
~ resources.m: 1 -> 1.5
+ [limits.l]
+   items = 2
- [projects.p]
-   users = ["x"])");
  CHECK(changes("administrators = ['alexandra', 'barbara', 'charlotte']",
                "administrators = ['alexandra', 'barbara', 'dorothea']") ==
        R"(~ administrators: loses "charlotte"; gains "dorothea")");
}

}  // namespace
}  // namespace mesh::cli
