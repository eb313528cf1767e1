// How a gang's actor commits output, holds ranks back, and passes on input and signals.
#include "gangs/gang_streams.hpp"

#include "gangs/seat.hpp"
#include "gangs/stream_settings.hpp"
#include "schema/consensus.hpp"
#include "support/stage.hpp"

namespace mesh::gang_streams_test {

constexpr JobId job{1};
constexpr std::uint64_t follower = 9;
constexpr Address replica = local(Role::replica);
constexpr Address desk = remote(MemberId{3}, Role::desk);
constexpr std::uint64_t far = stream_settings.unread_bytes + 1;

constexpr Address seat_of(std::uint32_t rank) {
  return rank_at(MemberId{2}, LeaseId{70 + rank});
}

/// A followed command of three ranks, whose incarnations are 1, 2 and 3.
struct Streaming : Actor {
  explicit Streaming(const msg::StreamsState& state = {}) {
    stage.give(msg::Start{});
    stage.take<msg::StreamsQuery>();
    stage.give(state, replica);
  }

  void receive(const Envelope& mail, Context& context) override {
    if (streams.receive(mail, context)) return;
    streams.on_job(job, {.ranks = 3, .follower = follower}, 0, context);
    msg::GangRecord record{.launch = 1, .running = true};
    for (std::uint32_t rank = 0; rank < 3; ++rank) {
      record.ranks.push_back(
          {.lease = LeaseId{70 + rank}, .member = MemberId{2}, .incarnation = rank + 1});
    }
    streams.on_record(record, context);
  }

  static msg::RankOutput line_of(std::uint32_t rank) {
    return {.rank = rank, .launch = 1, .incarnation = rank + 1, .lines = {{.bytes = {'\n'}}}};
  }
  void print(std::uint32_t rank) { stage.give(line_of(rank), seat_of(rank)); }
  msg::AppendOutput commit(std::uint64_t end = 1) {
    const auto proposal = stage.take<msg::Propose>();
    stage.give(msg::StreamsState{.end = end}, replica, proposal.tag);
    return decode<msg::AppendOutput>(proposal->body).value();
  }
  bool held() { return stage.take<msg::RankOutputKept>()->held; }
  void follow(std::uint64_t position, bool leaves = false) {
    stage.give(
        msg::FollowGang{.job = job, .follower = follower, .position = position, .leaves = leaves},
        desk);
  }

  GangStreams streams;
  test::Stage stage{*this, remote(MemberId{1}, Role::gang, 1)};
};

TEST_CASE_FIXTURE(Streaming, "what comes during a commit shares the next, and is confirmed after") {
  for (const std::uint32_t rank : {0U, 1U, 1U, 2U}) print(rank);
  CHECK(stage.none<msg::RankOutputKept>());
  CHECK(commit().pieces.size() == 1);
  CHECK(stage.take_all<msg::RankOutputKept>().size() == 1);
  CHECK(commit().pieces.size() == 2);
  CHECK(stage.take_all<msg::RankOutputKept>().size() == 2);
}

TEST_CASE_FIXTURE(Streaming, "a refused command confirms nothing") {
  print(0);
  stage.give(msg::NotLeader{}, replica, stage.take<msg::Propose>().tag);
  CHECK(stage.none<msg::RankOutputKept>());
  print(0);
  CHECK(commit().pieces.size() == 1);
}

TEST_CASE_FIXTURE(Streaming, "a trickle is committed at once at first, and then once in a gap") {
  for (int line = 0; line <= stream_settings.commit_burst; ++line) {
    print(0);
    commit();
  }
  print(0);
  CHECK(stage.none<msg::Propose>());
  stage.pass(stream_settings.commit_gap);
  CHECK(commit().pieces.size() == 1);
}

TEST_CASE_FIXTURE(Streaming, "only a rank's seat and its present incarnation are believed") {
  stage.give(line_of(0), seat_of(1));
  msg::RankOutput earlier = line_of(1);
  earlier.incarnation = 1;
  stage.give(earlier, seat_of(1));
  stage.give(line_of(7), seat_of(7));
  CHECK(stage.none<msg::Propose>());
}

TEST_CASE_FIXTURE(Streaming, "ranks are held for as long as a follower that is there lags") {
  print(0);
  CHECK_FALSE(commit(far).abandoned);
  CHECK(held());
  for (int beat = 0; beat < 300; ++beat) {
    stage.pass(stream_settings.beat);
    follow(0);
  }
  stage.give(msg::FollowGang{.job = job, .follower = follower + 1, .position = far}, desk);
  CHECK(stage.outbox.empty());
  follow(1);
  CHECK_FALSE(held());
  print(0);
  CHECK(commit().read == 1);
}

TEST_CASE_FIXTURE(Streaming, "a follower that has gone holds nobody, and its input ends") {
  print(0);
  commit(far);
  CHECK(held());
  SUBCASE("it says so") {
    follow(0, true);
  }
  SUBCASE("it falls silent") {
    stage.pass(stream_settings.patience);
    CHECK(commit(far).pieces.at(0).event.starts_with("rank 0 gets no more input"));
  }
  CHECK_FALSE(held());
  CHECK(stage.take<msg::RankFeed>()->lost);
  stage.give(msg::GangFed{.launch = 1, .closed = true}, seat_of(0));
  stage.pass(1min);
  CHECK(stage.outbox.empty());
  print(0);
  CHECK(commit().abandoned);
}

TEST_CASE("a new leader goes on with what the last one knew of the follower") {
  for (const bool abandoned : {false, true}) {
    Streaming gang({.end = far + 5, .read = 5, .abandoned = abandoned});
    gang.print(0);
    CHECK(gang.commit().read == 5);
    CHECK(gang.held() == !abandoned);
  }
}

TEST_CASE_FIXTURE(Streaming, "input goes to rank 0, and its follower always gets an answer") {
  const msg::FeedGang feed{.job = job, .follower = follower, .launch = 1, .bytes = {'a'}};
  stage.give(feed, desk, 5);
  const auto passed = stage.take<msg::RankFeed>();
  CHECK(passed.to == seat_of(0));
  stage.give(msg::GangFed{.launch = 1, .taken = 9}, seat_of(1), passed.tag);
  stage.give(msg::GangFed{.launch = 1, .taken = 1}, seat_of(0), passed.tag);
  CHECK(stage.take<msg::GangFed>()->taken == 1);

  stage.give(feed, desk, 6);
  stage.pass(stream_settings.resend);
  CHECK(stage.take<msg::GangFed>().tag == 6);
  stage.give(msg::FeedGang{.job = job, .follower = follower + 1, .launch = 1}, desk);
  CHECK(stage.maybe<msg::Failure>());
}

TEST_CASE_FIXTURE(Streaming, "a signal is repeated to each rank until that one has had it") {
  stage.give(msg::StreamsState{.signals = {{4, 3, 10}}}, replica);
  CHECK(stage.take_all<msg::RankSignals>().size() == 3);
  stage.give(msg::RankSignalled{.rank = 0, .serial = 4}, seat_of(0));
  stage.give(msg::RankSignalled{.rank = 1, .serial = 4}, seat_of(1));
  stage.give(msg::RankSignalled{.rank = 2, .serial = 4}, seat_of(1));
  stage.pass(stream_settings.resend / 2);
  CHECK(stage.take<msg::RankSignals>().to == seat_of(2));
  CHECK(stage.none<msg::RankSignals>());
}

}  // namespace mesh::gang_streams_test
