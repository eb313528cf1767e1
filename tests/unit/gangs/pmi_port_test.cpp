// Ranks' PMI ports and their hub, with the mail between them in the test's hands.
#include "gangs/pmi_port.hpp"

#include <deque>
#include <functional>

#include "support/stage.hpp"

namespace mesh {
namespace {

using doctest::Contains;

const std::string init = "cmd=init pmi_version=1 pmi_subversion=1";
const std::string barrier = "cmd=barrier_in";
const std::string passed = "cmd=barrier_out\n";
const std::string not_found = "cmd=get_result rc=-1 msg=key_not_found\n";

std::string put(const std::string& key, const std::string& value) {
  return "cmd=put kvsname=x key=" + key + " value=" + value;
}

std::string get(const std::string& key) {
  return "cmd=get kvsname=x key=" + key;
}

std::string found(const std::string& value) {
  return "cmd=get_result rc=0 msg=success value=" + value + "\n";
}

/// Two ranks to a member. Rank r has the lease r + 1.
struct PmiRanks {
  struct Rank {
    RankSeat seat;
    PmiPort port;
    std::string answers;
    std::optional<msg::RankFail> failure;
  };

  explicit PmiRanks(std::uint32_t count) : ranks(count) {
    for (std::uint32_t rank = 0; rank < count; ++rank) {
      places.emplace_back(LeaseId{rank + 1}, MemberId{1 + rank / 2}, 1);
      ranks[rank].seat = {
          .job = JobId{7}, .lease = LeaseId{rank + 1}, .rank = rank, .spec = {.ranks = count}};
    }
  }

  Address at(std::uint32_t rank) const {
    return rank_at(places[rank].member(), places[rank].lease());
  }

  void begin(std::uint32_t rank, std::uint32_t launch = 1) {
    Rank& one = ranks[rank];
    one.seat.orders = {.launch = launch, .running = true, .places = places};
    one.seat.launch = launch;
    Context context(at(rank), now, 0);
    one.port.begin(one.seat, context);
    take_effects(rank, context);
    deliver();
  }

  void start(std::uint32_t rank, std::uint32_t launch = 1) {
    begin(rank, launch);
    REQUIRE(ask(rank, init) == "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n");
  }

  void start_all(std::uint32_t launch = 1) {
    for (std::uint32_t rank = 0; rank < ranks.size(); ++rank) start(rank, launch);
  }

  void write(std::uint32_t rank, std::string_view text) {
    mail.push_back(
        {ranks[rank].seat.worker(), at(rank), 0, msg::RankPmi{.bytes = to_bytes(as_bytes(text))}});
    deliver();
  }

  std::string heard(std::uint32_t rank) { return std::exchange(ranks[rank].answers, {}); }

  std::string ask(std::uint32_t rank, const std::string& line) {
    write(rank, line + "\n");
    return heard(rank);
  }

  /// Lets time pass until there is an answer.
  std::string await(std::uint32_t rank) {
    for (int turn = 0; turn < 100 && ranks[rank].answers.empty(); ++turn) pass(1s);
    return heard(rank);
  }

  void meet() {
    for (std::uint32_t rank = 0; rank < ranks.size(); ++rank) write(rank, barrier + "\n");
    for (std::uint32_t rank = 0; rank < ranks.size(); ++rank) REQUIRE(await(rank) == passed);
  }

  /// Gives the failure that counts instead, if any.
  std::optional<msg::RankFail> exit_well(std::uint32_t rank) {
    msg::Run result{.values = {0}, .notes = {{.position = rank}}};
    ranks[rank].port.judge(result);
    ranks[rank].port.end();
    if (!result.notes[0].failed) return std::nullopt;
    return msg::RankFail{.value = result.values[0], .why = result.notes[0].why};
  }

  doctest::String why(std::uint32_t rank) const {
    return ranks[rank].failure ? ranks[rank].failure->why.c_str() : "it has not failed";
  }

  void pass(Duration time) {
    const Instant end = now + time;
    while (!timers.empty() && timers.begin()->first <= end) {
      now = timers.begin()->first;
      mail.push_back(timers.extract(timers.begin()).mapped());
      deliver();
    }
    now = end;
  }

  void deliver() {
    while (!mail.empty()) {
      const Envelope next = mail.front();
      mail.pop_front();
      const auto rank = static_cast<std::uint32_t>(next.to.key - 1);
      Context context(at(rank), now, 0, {next.from});
      REQUIRE(ranks[rank].port.receive(ranks[rank].seat, next.payload, context));
      take_effects(rank, context);
    }
  }

  void take_effects(std::uint32_t rank, Context& context) {
    for (const Effect& effect : context.effects()) {
      if (const auto* timer = std::get_if<effect::Timer>(&effect)) {
        timers.emplace(now + timer->delay, Envelope{at(rank), at(rank), 0, timer->payload});
        continue;
      }
      const Envelope& envelope = std::get<effect::Send>(effect).envelope;
      if (const auto answer = envelope.payload.as<msg::RankPmi>()) {
        ranks[rank].answers += as_text(answer->bytes);
      } else if (envelope.payload.is<msg::RankFail>()) {
        ranks[rank].failure = envelope.payload.as<msg::RankFail>();
      } else {
        sent.push_back(envelope);
        if (!loses || !loses(envelope)) mail.push_back(envelope);
      }
    }
  }

  std::vector<Rank> ranks;
  std::vector<msg::RankPlace> places;
  std::deque<Envelope> mail;
  /// All that has gone between ranks.
  std::vector<Envelope> sent;
  std::multimap<Instant, Envelope> timers;
  std::function<bool(const Envelope&)> loses;
  Instant now{1h};
};

TEST_CASE("a rank learns its world over PMI without any mail, however its lines are cut") {
  PmiRanks gang(3);
  gang.start(2);
  gang.write(2, "cmd=get_maxes\ncmd=get_app");
  CHECK(gang.heard(2) == "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024\n");
  CHECK(gang.ask(2, "num") == "cmd=appnum appnum=0\n");
  CHECK(gang.ask(2, "cmd=get_my_kvsname") == "cmd=my_kvsname kvsname=mesh_7_1\n");
  CHECK(gang.ask(2, "cmd=get_universe_size") == "cmd=universe_size size=3\n");
  CHECK(gang.ask(2, get("PMI_process_mapping")) == found("(vector,(0,1,2),(1,1,1))"));
  CHECK(gang.ask(2, "cmd=finalize") == "cmd=finalize_ack\n");
  CHECK_FALSE(gang.exit_well(2));
  CHECK(gang.sent.empty());
  CHECK(gang.timers.empty());
}

TEST_CASE("a PMI barrier waits for the last rank, and then shows what all have put") {
  PmiRanks gang(3);
  gang.start_all();
  CHECK(gang.ask(1, put("a", "1 and 2")) == "cmd=put_result rc=0 msg=success\n");
  CHECK(gang.ask(1, get("a")) == found("1 and 2"));
  CHECK(gang.ask(0, barrier).empty());
  CHECK(gang.ask(1, barrier).empty());
  gang.pass(1min);
  CHECK(gang.heard(1).empty());
  CHECK(gang.ask(2, get("a")) == not_found);
  CHECK(gang.ask(2, barrier) == passed);
  CHECK(gang.heard(0) == passed);
  CHECK(gang.heard(1) == passed);

  gang.sent.clear();
  CHECK(gang.ask(2, get("a")) == found("1 and 2"));
  gang.pass(1min);
  CHECK(gang.sent.empty());
  CHECK(gang.timers.empty());
}

TEST_CASE("a rank that reaches a PMI barrier before rank 0 has begun does not wait for a repeat") {
  PmiRanks gang(2);
  for (const std::uint32_t launch : {1U, 2U}) {
    gang.start(1, launch);
    gang.ask(1, put("a", std::to_string(launch)));
    gang.ask(1, barrier);
    gang.start(0, launch);
    CHECK(gang.ask(0, get("a")) == not_found);
    CHECK(gang.ask(0, barrier) == passed);
    CHECK(gang.heard(1) == passed);
    CHECK(gang.ask(0, get("a")) == found(std::to_string(launch)));
  }
}

TEST_CASE("PMI mail of an earlier barrier or launch, or from a stranger, releases nobody") {
  PmiRanks gang(2);
  gang.start_all();
  gang.meet();
  const std::vector<Envelope> old = gang.sent;
  for (const std::uint32_t launch : {1U, 2U}) {
    if (launch == 2) gang.start_all(launch);
    gang.ask(0, barrier);
    gang.mail.assign(old.begin(), old.end());
    const std::uint64_t next = launch == 1 ? 2 : 1;
    const Address stranger = gang.at(1).on(MemberId{9});
    gang.mail.push_back(
        {stranger, gang.at(0), 0, msg::PmiArrive{.launch = launch, .rank = 1, .barrier = next}});
    gang.mail.push_back(
        {gang.at(1), gang.at(0), 0, msg::PmiRelease{.launch = launch, .barrier = next}});
    gang.deliver();
    CHECK(gang.heard(0).empty());
  }
}

TEST_CASE("PMI's barriers and gets finish, with the newest values, when a third of mail is lost") {
  PmiRanks gang(20);
  gang.loses = [count = 0](const Envelope& /*mail*/) mutable { return ++count % 3 == 0; };
  gang.start_all();
  // Long values are fetched from the hub, and short ones come with the release.
  for (const std::size_t size : {5U, 1000U, 7U, 999U}) {
    const auto value = [&](std::uint32_t rank) { return std::string(size + rank, 'v'); };
    for (std::uint32_t rank = 0; rank < 20; ++rank) {
      gang.ask(rank, put(std::to_string(rank), value(rank)));
    }
    gang.meet();
    for (std::uint32_t rank = 0; rank < 20; ++rank) {
      gang.write(rank, get(std::to_string(19 - rank)) + "\n");
      CHECK(gang.await(rank) == found(value(19 - rank)));
      gang.write(rank, get("absent") + "\n");
      CHECK(gang.await(rank) == not_found);
    }
  }
}

TEST_CASE("among 1,024 ranks a PMI barrier costs two messages each, and gets come in pages") {
  PmiRanks gang(1024);
  gang.start_all();
  const auto address = [](std::uint32_t rank) { return fmt::format("{:0400}", rank); };
  for (std::uint32_t rank = 0; rank < 1024; ++rank) {
    gang.ask(rank, put(std::to_string(rank), address(rank)));
  }
  gang.meet();
  std::size_t bytes = 0;
  for (const Envelope& mail : gang.sent) bytes += mail.payload.bytes().size();
  CHECK(gang.sent.size() == 2048);
  CHECK(bytes < 1024 * 1024);

  gang.sent.clear();
  for (std::uint32_t rank = 0; rank < 1024; ++rank) {
    REQUIRE(gang.ask(500, get(std::to_string(rank))) == found(address(rank)));
  }
  CHECK(gang.sent.size() < 64);
}

TEST_CASE("the PMI hub still repeats a release after rank 0 has exited") {
  PmiRanks gang(2);
  gang.start_all();
  gang.ask(1, barrier);
  gang.loses = [&](const Envelope& mail) { return mail.to == gang.at(1); };
  CHECK(gang.ask(0, barrier) == passed);
  gang.ask(0, "cmd=finalize");
  CHECK_FALSE(gang.exit_well(0));
  gang.loses = nullptr;
  CHECK(gang.await(1) == passed);
}

TEST_CASE("a rank that exits while others wait in a PMI barrier fails them") {
  for (const std::uint32_t leaver : {0U, 2U}) {
    PmiRanks gang(3);
    gang.loses = [count = 0](const Envelope& /*mail*/) mutable { return ++count % 5 == 0; };
    gang.start(1);
    gang.begin(leaver);
    gang.start(2 - leaver);
    gang.ask(1, barrier);
    gang.pass(10s);
    CHECK_FALSE(gang.ranks[1].failure);
    CHECK_FALSE(gang.exit_well(leaver));
    gang.pass(10s);
    CHECK(gang.why(1) == Contains(fmt::format("rank {}, which has exited", leaver).c_str()));
  }
}

TEST_CASE("a rank that is stopped or fails gives those in a PMI barrier no reason of their own") {
  PmiRanks gang(2);
  gang.start_all();
  gang.ask(0, barrier);
  msg::Run failed{.values = {3}, .notes = {{.failed = true, .why = "exit code 3"}}};
  gang.ranks[1].port.judge(failed);
  CHECK(failed.notes[0].why == "exit code 3");
  gang.pass(10s);
  CHECK_FALSE(gang.ranks[0].failure);

  gang.ranks[0].seat.orders.running = false;
  gang.ranks[0].port.end();
  gang.pass(10s);
  CHECK(gang.timers.empty());
}

TEST_CASE("an exit with code 0 between PMI's init and finalize is a failure") {
  PmiRanks gang(1);
  gang.start(0);
  CHECK(gang.exit_well(0).value().why == "it exited without calling MPI_Finalize");
}

TEST_CASE("PMI's abort fails the rank with its code and message, even if it then exits well") {
  PmiRanks gang(2);
  gang.start_all();
  gang.ask(0, "cmd=abort exitcode=7 message=out of range");
  CHECK(gang.ranks[0].failure.value().value == 7);
  CHECK(gang.why(0) == "MPI aborted with code 7: out of range");
  CHECK(gang.exit_well(0).value().value == 7);
  gang.ask(1, "cmd=abort exitcode=256");
  CHECK(gang.ranks[1].failure.value().value == 1);
}

TEST_CASE("a rank that breaks PMI's rules or limits fails, and is answered no more") {
  PmiRanks gang(5);
  gang.start_all();
  gang.write(0, std::string(4097, 'x'));
  CHECK(gang.why(0) == Contains("4096 bytes"));
  CHECK(gang.ask(0, "cmd=get_appnum").empty());

  gang.ask(1, barrier);
  for (int line = 0; line < 300; ++line) gang.ask(1, "cmd=get_appnum");
  CHECK(gang.why(1) == Contains("4096 bytes"));

  for (int key = 0; key < 300; ++key) gang.ask(2, put(std::to_string(key), std::string(1000, 'v')));
  CHECK(gang.why(2) == Contains("256 KiB"));

  gang.ask(3, "cmd=finalize");
  gang.ask(3, barrier);
  CHECK(gang.why(3) == Contains("after finalize"));

  gang.ask(4, "mcmd=spawn\nnprocs=2\nendcmd");
  CHECK(gang.why(4) == Contains("MPI_Comm_spawn"));
}

TEST_CASE("PMI's key-value space has a bound") {
  PmiRanks gang(1);
  gang.start(0);
  int puts = 0;
  while (!gang.ranks[0].failure && puts < 40'000) {
    gang.ask(0, put(std::to_string(++puts), std::string(1000, 'v')));
    if (puts % 200 == 0) gang.ask(0, barrier);
  }
  CHECK(puts > 30'000);
  CHECK(gang.why(0) == Contains("32 MiB"));
}

}  // namespace
}  // namespace mesh
