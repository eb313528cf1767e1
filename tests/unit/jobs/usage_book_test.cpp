// The accounts: periods, merging, decay, and what a worker member may claim.
#include "jobs/usage_book.hpp"

#include <doctest/doctest.h>

#include "fleet/register.hpp"

namespace mesh::usage_book_test {

constexpr std::uint64_t hour_ms = 3'600'000;
constexpr std::uint64_t start_ms = 20'000 * 24 * hour_ms;
constexpr std::uint64_t second_us = 1'000'000;
const Tenant ada{"ada", "moon", "batch"};
const Tenant bob{"bob", "moon", "quick"};

struct Accounts {
  explicit Accounts(UsageSettings settings = {}) : book(members, settings) {
    members.apply(
        msg::AnnounceMember{.record = {{.id = founder, .name = "a", .key = "a", .incarnation = 1}}},
        applying);
  }

  /// That many seconds of everything, at so many hours from the start.
  void charge(const Tenant& tenant, std::uint64_t seconds, double hours) {
    const std::uint64_t us = seconds * second_us;
    book.charge(tenant, {JobId{1}, us, us, us, us, seconds}, true,
                static_cast<std::uint64_t>(start_ms + hours * hour_ms));
    book.commit(applying);
  }

  msg::UsageLines ask(const msg::UsageQuery& query) {
    REQUIRE(book.handle(query, {}, true, context));
    const auto& send = std::get<effect::Send>(context.effects().back());
    return send.envelope.payload.as<msg::UsageLines>().value();
  }

  std::uint64_t seconds(const msg::UsageQuery& query = {}) {
    const auto lines = ask(query).lines;
    return lines.empty() ? 0 : lines.front().cpu_us / second_us;
  }

  /// Returns how many rows there are.
  std::size_t restart() {
    std::map<std::array<std::uint64_t, 3>, msg::Row> rows;
    for (const msg::RowChange& change : changes) {
      if (change.key.space() != msg::Space::usage) continue;
      const std::array key{change.key.a(), change.key.b(), change.key.c()};
      rows[key] = {.key = change.key, .value = change.value};
      if (change.erase) rows.erase(key);
    }
    book.clear();
    for (const auto& [key, row] : rows) REQUIRE(book.restore(row));
    return rows.size();
  }

  MemberId admit(const std::string& name, bool worker) {
    const Payload admitted =
        members
            .apply(msg::AdmitMember{.name = name, .address = "h:1", .key = name, .worker = worker},
                   applying)
            .value();
    const MemberId id = admitted.as<msg::Admitted>().value().member;
    const msg::MemberRecord record{
        .id = id, .name = name, .key = name, .incarnation = 1, .host = {{.cpus = 2}}};
    members.apply(msg::AnnounceMember{.record = {record}}, applying);
    return id;
  }

  Register members;
  UsageBook book;
  Context context{remote(founder, Role::replica), Instant{}, 0};
  std::vector<msg::RowChange> changes;
  Applying applying{.context = context, .wall_ms = start_ms, .changes = changes};
};

TEST_CASE("use is summed by whichever names are asked for") {
  Accounts accounts;
  accounts.charge(ada, 1, 0);
  accounts.charge(bob, 2, 0);
  accounts.charge(ada, 4, 5);
  const auto by_user = accounts.ask({.by_user = true}).lines;
  REQUIRE(by_user.size() == 2);
  CHECK((by_user[0].user == "ada" && by_user[0].project.empty() && by_user[0].jobs == 2));
  CHECK((by_user[0].gpu_us == 5 * second_us && by_user[0].peak_rss_bytes == 4));
  CHECK(accounts.ask({.by_project = true}).lines.size() == 1);
  CHECK(accounts.seconds({.users = {"bob"}}) == 2);
  CHECK(accounts.seconds({.since_ms = start_ms + hour_ms}) == 4);
  CHECK(accounts.seconds({.until_ms = start_ms + 5 * hour_ms}) == 3);
}

TEST_CASE("old hours become days, months and a total, in bounded room, and nothing is lost") {
  Accounts accounts({.accounts_per_grain = 4});
  for (int step = 0; step < 1000; ++step) accounts.charge(ada, 1, step * 7);
  CHECK(accounts.restart() == 13);
  CHECK(accounts.seconds() == 1000);
  CHECK(accounts.seconds({.since_ms = start_ms + 997 * 7 * hour_ms}) == 3);
  const std::uint64_t split_ms = start_ms + 6000 * hour_ms;
  CHECK(accounts.seconds({.until_ms = split_ms}) + accounts.seconds({.since_ms = split_ms}) ==
        1000);
}

TEST_CASE("tenants past the bound are summed as others, and long answers come in pages") {
  Accounts accounts({.accounts_per_grain = 2, .lines_per_page = 5});
  for (int user = 0; user < 50; ++user) accounts.charge({std::to_string(user), "", "q"}, 1, user);
  CHECK(accounts.restart() == 9);
  CHECK(accounts.seconds() == 50);
  const msg::UsageLines first = accounts.ask({.by_user = true});
  CHECK((first.more && first.lines.front().user == "(others)"));
  const msg::UsageLines rest = accounts.ask({.by_user = true, .after = {first.lines.back()}});
  CHECK((!rest.more && rest.lines.size() == 4));
}

TEST_CASE("a clock that jumps years ahead and back costs no detail, and spoils no share") {
  Accounts accounts;
  accounts.charge(ada, 1, 0);
  accounts.charge(bob, 2, 100'000);
  accounts.charge(ada, 4, 1);
  CHECK(accounts.seconds({.until_ms = start_ms + hour_ms}) == 1);
  CHECK(accounts.seconds() == 7);
  CHECK(accounts.book.past(hour_ms, start_ms + hour_ms).size() == 1);
}

TEST_CASE("past use halves with each half-life") {
  Accounts accounts;
  accounts.charge(ada, 800, 0);
  accounts.charge(ada, 100, 24);
  const auto past = accounts.book.past(12 * hour_ms, start_ms + 36 * hour_ms);
  REQUIRE(past.size() == 1);
  CHECK(past.front().queue == "batch");
  CHECK(past.front().cpu_s == doctest::Approx(150));
  CHECK(past.front().gpu_s == doctest::Approx(150));
}

TEST_CASE("a worker member claims no more than its CPUs can have done, however often it tries") {
  Accounts accounts;
  const MemberId laptop = accounts.admit("laptop", true);
  const MemberId server = accounts.admit("server", false);
  const msg::JobUse modest{JobId{1}, second_us, second_us, second_us, 0, 100};
  const msg::JobUse wild{JobId{1}, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
  CHECK(accounts.book.believed(laptop, modest, accounts.applying) == modest);
  CHECK(accounts.book.believed(server, wild, accounts.applying) == wild);
  std::uint64_t held_us = 0;
  for (int report = 0; report < 100; ++report) {
    const msg::JobUse use = accounts.book.believed(laptop, wild, accounts.applying);
    CHECK(use.gpu_us() == 0);
    held_us += use.held_cpu_us();
    accounts.restart();
  }
  CHECK(held_us <= 2 * 2 * 3660 * second_us);
  accounts.applying.wall_ms += 1000;
  CHECK(accounts.book.believed(laptop, modest, accounts.applying) == modest);
}

TEST_CASE("a worker member is believed just after the leader's clock has gone back") {
  Accounts accounts;
  const MemberId laptop = accounts.admit("laptop", true);
  const msg::JobUse modest{JobId{1}, second_us, second_us, second_us, 0, 100};
  CHECK(accounts.book.believed(laptop, modest, accounts.applying) == modest);
  accounts.applying.wall_ms -= 24 * hour_ms;
  CHECK(accounts.book.believed(laptop, modest, accounts.applying) == modest);
}

TEST_CASE("a worker member's report that crosses its removal still counts") {
  Accounts accounts;
  const MemberId laptop = accounts.admit("laptop", true);
  const std::vector<MemberId> voters{founder};
  accounts.applying.voters = voters;
  accounts.members.apply(msg::RemoveMember{.name = "laptop"}, accounts.applying);
  REQUIRE(accounts.members.records().find(laptop)->host.empty());
  const msg::JobUse modest{JobId{1}, second_us, second_us, second_us, 0, 100};
  CHECK(accounts.book.believed(laptop, modest, accounts.applying) == modest);
}

}  // namespace mesh::usage_book_test
