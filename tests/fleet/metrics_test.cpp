// What Prometheus reads from `mesh web` as a fleet works and fails, and the supervision tree.
#include <fmt/core.h>
#include <unistd.h>

#include <map>
#include <set>
#include <stdexcept>

#include "harness/web.hpp"
#include "serving.hpp"

namespace mesh::test {
namespace {

/// As docs/metrics.md states them.
constexpr std::size_t all_series = 135;
constexpr std::size_t series_with_no_leader = 62;

class Scraped {
 public:
  explicit Scraped(std::string body) : text_(std::move(body)) {
    for (const std::string& line : lines_of(text_)) {
      if (line.starts_with('#')) continue;
      const std::size_t space = line.rfind(' ');
      values_.emplace(line.substr(0, space), std::stod(line.substr(space + 1)));
    }
  }

  double operator[](const std::string& series) const {
    if (!has(series)) throw std::runtime_error("no series " + series + " in:\n" + text_);
    return values_.at(series);
  }
  double in_state(const std::string& metric, const std::string& state) const {
    return (*this)[fmt::format("{}{{state=\"{}\"}}", metric, state)];
  }
  bool has(const std::string& series) const { return values_.contains(series); }
  std::size_t size() const { return values_.size(); }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::map<std::string, double> values_;
};

/// tools/setup unpacks it, unless it is on the PATH.
Ended check_with_promtool(const std::string& text) {
  const std::string unpacked = built("tests/promtool");
  const std::string program = ::access(unpacked.c_str(), X_OK) == 0 ? unpacked : "promtool";
  return run({.argv = {program, "check", "metrics"}, .input = text});
}

/// A follower is scraped, and outlives the others.
struct Metering : Serving {
  Web web{*this, "c"};

  /// The first scrape of which `holds` is true, once promtool has passed it.
  Scraped await(std::string_view what, const std::function<bool(const Scraped&)>& holds) const {
    Scraped scraped("");
    eventually(what, [&] {
      const Response response = web.get("/metrics");
      if (response.status != 200) return false;
      scraped = Scraped(response.body);
      return holds(scraped);
    });
    const Ended checked = check_with_promtool(scraped.text());
    CHECK_MESSAGE(checked.code == 0, checked.out, checked.err, "(see `tools/setup --tests`)");
    return scraped;
  }

  Scraped await_whole(std::string_view what,
                      const std::function<bool(const Scraped&)>& holds) const {
    Scraped scraped = await(
        what, [&](const Scraped& one) { return one["mesh_scrape_complete"] == 1 && holds(one); });
    CHECK(scraped.size() == all_series);
    CHECK(scraped["mesh_has_leader"] == 1);
    return scraped;
  }

  Scraped scrape() const {
    return await_whole("a scrape is complete", [](const Scraped& /*any*/) { return true; });
  }

  /// Item 7 fails, and item 100 keeps a member from the rest of its lease until the gate opens.
  void check_a_job() {
    const std::string id =
        submit({"--name", "confidential", "--array", "1-200", "--attempts", "1", "--", "sh", "-c",
                "[ $MESH_ITEM != 7 ] || exit 1; [ $MESH_ITEM != 100 ] || " + wait_at_gate});
    const Scraped during = await_whole("one item is left", [](const Scraped& one) {
      return one["mesh_items_done"] == 198 && one["mesh_items_failed"] == 1 &&
             one["mesh_leases"] == 1 && one["mesh_items_leased"] == 1;
    });
    CHECK(during.in_state("mesh_jobs", "running") == 1);
    CHECK(during["mesh_items_queued"] == 0);
    CHECK(during["mesh_leases_granted_total"] >= 2);
    CHECK(during["mesh_items_stolen_total"] == job(id)["stolen"].real());
    CHECK((during["mesh_steals_total"] > 0) == (during["mesh_items_stolen_total"] > 0));
    CHECK_FALSE(mentions(during.text(), "confidential"));

    open_gate();
    await_job(id, "failed");
    const Scraped after =
        await_whole("no lease is left", [](const Scraped& one) { return one["mesh_leases"] == 0; });
    CHECK(after.in_state("mesh_jobs", "running") == 0);
    CHECK(after.in_state("mesh_jobs", "failed") == 1);
    CHECK(after["mesh_items_done"] == 199);
    CHECK(after["mesh_duplicate_results"] == 0);
  }

  void check_a_move() {
    deploy_counter({"--on", "b"});
    await_home("counter", "b");
    output({"move", "counter", "--to", "c"});
    const Scraped moved = await_whole(
        "the move is counted", [](const Scraped& one) { return one["mesh_moves_total"] == 1; });
    const double gap_s = moved["mesh_last_move_gap_seconds"];
    CHECK(gap_s > 0);
    CHECK(gap_s == doctest::Approx(service("counter")["gap_ms"].real() / 1000).epsilon(1e-4));
    CHECK(moved["mesh_move_gap_seconds_total"] == gap_s);
    CHECK(moved["mesh_moves_put_back_total"] == 0);
  }
};

TEST_CASE_FIXTURE(Metering, "the metrics follow a job, a move, a failover and a lost quorum") {
  const std::string commits = "mesh_commit_duration_seconds_count";
  const Scraped fresh = scrape();
  CHECK(web.get("/metrics").header("Content-Type").starts_with("text/plain"));
  CHECK(fresh.in_state("mesh_members", "up") == 3);
  CHECK(fresh["mesh_voters"] == 3);
  CHECK(fresh["mesh_elections_total"] >= 1);
  CHECK(fresh["mesh_items_done"] == 0);
  CHECK(fresh["mesh_moves_total"] == 0);
  CHECK(fresh.has("mesh_leader_mailbox_messages{role=\"dispatcher\"}"));

  check_a_job();
  check_a_move();
  const Scraped worked = scrape();
  CHECK(worked[commits] > fresh[commits]);
  CHECK(worked["mesh_commit_duration_seconds_sum"] > fresh["mesh_commit_duration_seconds_sum"]);
  CHECK(worked["mesh_commit_duration_seconds_bucket{le=\"+Inf\"}"] == worked[commits]);

  REQUIRE(await_leader() == "a");
  kill("a");
  const Scraped led_anew = await_whole("another member leads", [&](const Scraped& one) {
    return one["mesh_elections_total"] > worked["mesh_elections_total"] &&
           one["mesh_member_losses_total"] > worked["mesh_member_losses_total"] &&
           one.in_state("mesh_members", "lost") == 1;
  });
  CHECK(led_anew["mesh_voters_reachable"] == 2);
  CHECK(led_anew["mesh_moves_total"] == 1);
  CHECK(led_anew["mesh_items_done"] == 199);
  CHECK(led_anew["mesh_leases_granted_total"] == 0);
  CHECK(led_anew[commits] < worked[commits]);

  kill("b");
  const Scraped alone = await("no member leads", [](const Scraped& one) {
    return one["mesh_has_leader"] == 0 && one["mesh_voters_reachable"] == 1 &&
           one.size() == series_with_no_leader;
  });
  CHECK(alone["mesh_scrape_complete"] == 0);
  CHECK(alone["mesh_items_done"] == 199);
  CHECK(alone.has("mesh_mailbox_messages{role=\"replica\"}"));
  CHECK_FALSE(mentions(alone.text(), " counter\n"));
}

TEST_CASE("promtool refuses a counter that is misnamed") {
  const Ended ended = check_with_promtool("# HELP steals S.\n# TYPE steals counter\nsteals 1\n");
  CHECK(ended.code != 0);
  CHECK_MESSAGE(mentions(ended.out + ended.err, "_total"), ended.err);
}

/// Checks that they are one tree, under the node.
std::set<std::string> actors_in(const Json& tree) {
  std::set<std::string> names;
  for (const Json& actor : tree["actors"].elements()) names.insert(actor["name"].text());
  for (const Json& actor : tree["actors"].elements()) {
    const Json parent = actor["parent"];
    CHECK((parent.is_null() ? actor["name"].text() == "node" : names.contains(parent.text())));
    if (actor["name"].text() == "replica") CHECK(actor["handled"].number() > 0);
  }
  return names;
}

TEST_CASE_FIXTURE(Metering,
                  "the tree is the leader's, a named member's, or with no leader its own") {
  const Json leaders = web.json("/api/v1/tree");
  CHECK(leaders["member"].text() == "a");
  CHECK(actors_in(leaders).contains("dispatcher"));

  const Json followers = web.json("/api/v1/tree?member=b");
  CHECK(followers["member"].text() == "b");
  CHECK(actors_in(followers).contains("replica"));
  CHECK_FALSE(actors_in(followers).contains("dispatcher"));
  CHECK(mentions(web.get("/api/v1/tree?member=z").body, "no member is named 'z'"));

  kill("b");
  kill("a");
  eventually("the tree is that of the member that is left", [&] {
    const Response response = web.get("/api/v1/tree");
    return response.status == 200 && response.json()["member"].text() == "c";
  });
}

}  // namespace
}  // namespace mesh::test
