// Raft's hard cases as stories, in which the test delivers each message and completes each write.
#include "consensus/raft.hpp"

#include <doctest/doctest.h>

#include <algorithm>

namespace mesh {
namespace {

using Ids = std::vector<std::uint64_t>;
using Terms = std::vector<std::uint64_t>;

Seats seats_of(const Ids& voters, const Ids& standbys = {}) {
  Seats seats;
  for (const std::uint64_t id : voters) seats.voters.push_back(MemberId{id});
  for (const std::uint64_t id : standbys) seats.standbys.push_back(MemberId{id});
  return seats;
}

/// One entry to an append, so that a story can stop between two.
ConsensusSettings story_settings() {
  ConsensusSettings settings;
  settings.append.entries = 1;
  settings.window.entries = 4;
  settings.uncommitted.entries = 16;
  settings.disk_tail.entries = 1;
  settings.disk_tail_for_absent.entries = 8;
  settings.disk_tail_for_lagging.entries = 12;
  settings.min_compaction.entries = 1;
  return settings;
}

class Story {
 public:
  struct Letter {
    std::uint64_t from;
    std::uint64_t to;
    Payload payload;
  };

  explicit Story(const Ids& voters, const Ids& standbys = {}) {
    for (const Ids* ids : {&voters, &standbys}) {
      for (const std::uint64_t id : *ids) {
        rafts_.try_emplace(id, MemberId{id},
                           RaftState{.log = RaftLog({}, 0, seats_of(voters, standbys))},
                           story_settings(), id, now_);
      }
    }
  }

  Raft& operator[](std::uint64_t id) { return rafts_.at(id); }

  /// Collects a replica's effects. Its writes complete at once unless its disk is held.
  void settle(std::uint64_t id) {
    Raft& raft = rafts_.at(id);
    for (bool again = true; again;) {
      RaftEffects effects = raft.take_effects();
      for (RaftMail& one : effects.mail) mail.push_back({id, raw(one.to), std::move(one.payload)});
      for (const RaftFetch& fetch : effects.fetches) {
        raft.fetched(fetch.follower, fetch.first, {disks_[id].at(fetch.first)});
      }
      again = raft.applied() < raft.commit() || !effects.fetches.empty();
      raft.set_applied(raft.commit());
      if (!effects.write) continue;
      writes[id].push_back(*effects.write);
      Index index = effects.write->first;
      for (const Entry& entry : effects.write->entries) disks_[id][index++] = entry;
      if (held_disks.contains(id)) continue;
      raft.written(effects.write->serial);
      again = true;
    }
  }

  void give(std::uint64_t to, std::uint64_t from, const Payload& payload) {
    REQUIRE(rafts_.at(to).receive(MemberId{from}, payload));
    settle(to);
  }

  /// Delivers mail within a group until none is left or `done`. All other mail is lost.
  template <class Done>
  void talk(const Ids& group, const Done& done) {
    for (const std::uint64_t id : group) settle(id);
    const auto inside = [&](std::uint64_t id) {
      return std::find(group.begin(), group.end(), id) != group.end();
    };
    while (!mail.empty() && !done()) {
      const Letter letter = mail.front();
      mail.pop_front();
      if (inside(letter.from) && inside(letter.to)) give(letter.to, letter.from, letter.payload);
    }
    mail.clear();
  }

  void talk(const Ids& group) {
    talk(group, [] { return false; });
  }

  /// Time passes for all, but only one replica's timer fires.
  void pass(Duration time, std::uint64_t id) {
    now_ += time;
    for (auto& [other, raft] : rafts_) raft.set_time(now_);
    rafts_.at(id).tick();
    settle(id);
  }

  void heartbeat(std::uint64_t id, const Ids& group) {
    pass(story_settings().heartbeat, id);
    talk(group);
  }

  /// Stops as soon as it leads, before anyone has heard so. A first try may only learn the term.
  bool elect(std::uint64_t id, const Ids& group) {
    for (int attempt = 0; attempt < 2 && !rafts_.at(id).leads(); ++attempt) {
      pass(1min, id);
      talk(group, [&] { return rafts_.at(id).leads(); });
    }
    return rafts_.at(id).leads();
  }

  void establish(std::uint64_t id, const Ids& group) {
    REQUIRE(elect(id, group));
    heartbeat(id, group);
    heartbeat(id, group);
    REQUIRE(rafts_.at(id).ready());
  }

  /// It hears nobody for long, and steps down.
  void depose(std::uint64_t id) {
    pass(1min, id);
    REQUIRE_FALSE(rafts_.at(id).leads());
  }

  Index propose(std::uint64_t id) { return *rafts_.at(id).propose({}); }

  template <Message T>
  std::vector<T> take() {
    std::vector<T> taken;
    for (const Letter& letter : std::exchange(mail, {})) {
      if (const auto message = letter.payload.as<T>()) taken.push_back(*message);
    }
    return taken;
  }

  std::deque<Letter> mail;
  std::set<std::uint64_t> held_disks;
  std::map<std::uint64_t, std::vector<RaftWrite>> writes;

 private:
  Instant now_{1h};
  std::map<std::uint64_t, Raft> rafts_;
  std::map<std::uint64_t, std::map<Index, Entry>> disks_;
};

msg::RaftAppend append(std::uint64_t term, Index previous, std::uint64_t previous_term,
                       const Terms& terms) {
  msg::RaftAppend made{
      .term = Term{term}, .prev_index = previous, .prev_term = Term{previous_term}};
  for (const std::uint64_t one : terms) made.entries.push_back({.term = Term{one}});
  return made;
}

TEST_CASE("a fleet of one elects itself, and commits only what is on its disk") {
  Story story({1});
  story.held_disks = {1};
  story.pass({}, 1);
  CHECK(story[1].role() == RaftRole::candidate);
  story[1].written(story.writes[1].back().serial);
  CHECK(story[1].leads());
  const Index index = story.propose(1);
  story.settle(1);
  CHECK(story[1].commit() == 0);
  story[1].written(story.writes[1].back().serial);
  CHECK(story[1].commit() == index);
}

TEST_CASE("Figure 8: an old term's entry on a majority is not committed, and may be replaced") {
  Story story({1, 2, 3, 4, 5});
  story.establish(1, {1, 2, 3, 4, 5});
  const Index contested = story.propose(1);
  story.talk({1, 2});
  REQUIRE(story.elect(5, {3, 4, 5}));
  story.depose(1);
  REQUIRE(story.elect(1, {1, 2, 3}));
  story.heartbeat(1, {1, 2});
  story.pass(ConsensusSettings{}.heartbeat, 1);
  story.talk({1, 3}, [&] { return story[3].log().last() == contested; });
  story.give(1, 3,
             msg::RaftAppended{.term = story[1].term(), .agreed = contested, .durable = contested});
  REQUIRE(story[1].followers().at(MemberId{2}).durable >= contested);
  REQUIRE(story[3].log().term(contested) == Term{1});
  CHECK(story[1].commit() < contested);

  story.depose(5);
  story.establish(5, {3, 4, 5});
  CHECK(story[3].commit() > contested);
  CHECK(story[3].log().term(contested) == Term{2});
}

TEST_CASE("a write that completes after its entries were replaced acknowledges none of them") {
  Story story({1, 2, 3});
  story.held_disks = {3};
  story.give(3, 1, append(1, 0, 0, {1, 1, 1}));
  story.give(3, 2, append(2, 1, 1, {2, 2}));
  CHECK(story.mail.empty());
  REQUIRE(story.writes[3].size() == 2);
  CHECK(story.writes[3][1].truncate);
  for (const auto& [write, durable] : {std::pair{0U, Index{1}}, std::pair{1U, Index{3}}}) {
    story[3].written(story.writes[3][write].serial);
    story.settle(3);
    CHECK(story.take<msg::RaftAppended>().at(0).durable == durable);
  }
}

TEST_CASE("a follower acknowledges and commits nothing past what passed the log check") {
  Story story({1, 2, 3});
  story.give(3, 1, append(1, 0, 0, {1, 1, 1}));
  story.mail.clear();
  story.give(3, 2, append(2, 3, 2, {2}));
  CHECK(story.take<msg::RaftAppended>().at(0).refused);
  msg::RaftAppend heartbeat = append(2, 1, 1, {});
  heartbeat.commit = 3;
  heartbeat.poll = true;
  story.give(3, 2, heartbeat);
  CHECK(story.take<msg::RaftAppended>().at(0).durable == 1);
  CHECK(story[3].commit() == 1);
}

TEST_CASE("a vote is given once in a term, and only when it is on disk") {
  Story story({1, 2, 3});
  story.held_disks = {3};
  story.give(3, 1, msg::RaftVote{.term = Term{1}});
  CHECK(story.mail.empty());
  story.give(3, 2, msg::RaftVote{.term = Term{1}});
  CHECK_FALSE(story.take<msg::RaftVoted>().at(0).granted);
  story[3].written(story.writes[3].back().serial);
  story.settle(3);
  CHECK(story.mail.at(0).to == 1);
  CHECK(story.take<msg::RaftVoted>().at(0).granted);
}

TEST_CASE("a voter that was cut off, or wrongly thinks the leader lost, unseats nobody") {
  Story story({1, 2, 3});
  story.establish(1, {1, 2, 3});
  story[3].member_lost(MemberId{1});
  story.pass(100ms, 3);
  CHECK(story[3].role() == RaftRole::pre_candidate);
  story.talk({1, 2, 3});
  story.heartbeat(1, {1, 2, 3});
  CHECK(story[3].term() == Term{1});
  CHECK(story[3].leader() == MemberId{1});
}

TEST_CASE("a voter that lacks a committed entry cannot be elected") {
  Story story({1, 2, 3});
  story.establish(1, {1, 2, 3});
  story.propose(1);
  story.talk({1, 2});
  CHECK_FALSE(story.elect(3, {2, 3}));
  CHECK(story.elect(2, {2, 3}));
}

TEST_CASE("seats that were never committed are rolled back with their entry") {
  Story story({1, 2, 3}, {4});
  story.establish(1, {1, 2, 3, 4});
  REQUIRE(story[1].change_seats(seats_of({1, 2, 3, 4})));
  story.talk({1, 4});
  CHECK(votes(story[4].log().seats(), MemberId{4}));
  story.establish(2, {2, 3});
  story.heartbeat(2, {1, 2, 3, 4});
  CHECK(story[1].log().seats() == seats_of({1, 2, 3}, {4}));
  CHECK(story[4].log().seats() == seats_of({1, 2, 3}, {4}));
}

TEST_CASE("voters change one at a time, and only after the term's first commit") {
  Story story({1, 2, 3}, {4, 5});
  REQUIRE(story.elect(1, {1, 2, 3}));
  CHECK_FALSE(story[1].change_seats(seats_of({1, 2, 3, 4}, {5})));
  story.heartbeat(1, {1, 2, 3});
  CHECK_FALSE(story[1].change_seats(seats_of({1, 2, 3, 4, 5})));
  CHECK(story[1].change_seats(seats_of({1, 2, 3, 4}, {5})));
  CHECK_FALSE(story[1].change_seats(seats_of({1, 2, 3, 4, 5})));
}

TEST_CASE("a leader that removes itself does not count itself, and leaves once that is committed") {
  Story story({1, 2, 3});
  story.establish(1, {1, 2, 3});
  REQUIRE(story[1].change_seats(seats_of({2, 3})));
  story.talk({1, 2});
  CHECK(story[1].leads());
  CHECK(story[1].commit() < story[1].log().seats_index());
  story.heartbeat(1, {1, 2, 3});
  CHECK_FALSE(story[1].leads());
  CHECK(story[2].ready());
}

TEST_CASE("a removed voter that alone has its removal is elected to finish it") {
  Story story({1, 2});
  story.establish(1, {1, 2});
  REQUIRE(story[1].change_seats(seats_of({2})));
  story.talk({1});
  story.depose(1);
  CHECK_FALSE(story.elect(2, {1, 2}));
  REQUIRE(story.elect(1, {1, 2}));
  story.heartbeat(1, {1, 2});
  CHECK(story[2].ready());
}

TEST_CASE("a promoted standby that does not know it yet still votes") {
  Story story({1, 2, 3}, {4});
  story.establish(1, {1, 2, 3, 4});
  REQUIRE(story[1].change_seats(seats_of({1, 2, 3, 4})));
  story.talk({1, 2, 3});
  REQUIRE_FALSE(votes(story[4].log().seats(), MemberId{4}));
  CHECK_FALSE(story.elect(2, {2, 3}));
  CHECK(story.elect(2, {2, 3, 4}));
}

TEST_CASE("a standby neither campaigns nor counts toward a commit") {
  Story story({1, 2, 3}, {4});
  story.establish(1, {1, 2, 3, 4});
  const Index index = story.propose(1);
  story.talk({1, 4});
  CHECK(story[4].durable() == index);
  CHECK(story[1].commit() < index);
  CHECK_FALSE(story.elect(4, {2, 3, 4}));
}

TEST_CASE("a read waits for the term's first commit, and for a quorum after it arrived") {
  Story story({1, 2, 3});
  REQUIRE(story.elect(1, {1, 2}));
  story.held_disks = {2};
  const Raft::ReadTicket early = story[1].begin_read();
  story.talk({1, 2});
  REQUIRE(story[1].followers().at(MemberId{2}).round == early.round);
  CHECK_FALSE(story[1].may_read(early));
  story[2].written(story.writes[2].back().serial);
  story.talk({1, 2});
  CHECK(story[1].may_read(early));

  const Raft::ReadTicket late = story[1].begin_read();
  story.talk({1});
  CHECK_FALSE(story[1].may_read(late));
  story.heartbeat(1, {1, 2});
  CHECK(story[1].may_read(late));
}

TEST_CASE("a follower is sent one window at most, and the leader takes no more than its cap") {
  Story story({1, 2, 3});
  story.establish(1, {1, 2, 3});
  story.held_disks = {2, 3};
  for (std::uint64_t sent = 0; sent < story_settings().uncommitted.entries; ++sent)
    story.propose(1);
  CHECK(story[1].propose({}).error().fault == Fault::unavailable);
  story.heartbeat(1, {1, 2, 3});
  story.heartbeat(1, {1, 2, 3});
  CHECK(story[2].log().last() == story[2].durable() + story_settings().window.entries);
}

TEST_CASE("a follower whose disk is behind takes no entries, and is tried again at a heartbeat") {
  Story story({1, 2, 3});
  story.establish(1, {1, 2, 3});
  story[3].set_disk(DiskHealth::behind);
  const Index index = story.propose(1);
  story.talk({1, 2, 3});
  CHECK(story[3].log().last() < index);
  story[3].set_disk(DiskHealth::fine);
  story.heartbeat(1, {1, 2, 3});
  CHECK(story[3].commit() == index);
}

TEST_CASE("commits in quick succession share one notice, which is not answered") {
  Story story({1, 2});
  story.establish(1, {1, 2});
  for (int sent = 0; sent < 3; ++sent) {
    story.propose(1);
    story.talk({1, 2});
  }
  CHECK(story[2].commit() == story[1].commit() - 1);
  story.pass(story_settings().commit_notice, 1);
  const auto notices = story.take<msg::RaftAppend>();
  REQUIRE(notices.size() == 1);
  story.give(2, 1, notices.front());
  CHECK(story[2].commit() == story[1].commit());
  CHECK(story.mail.empty());
}

TEST_CASE("the log is compacted past a slow follower, which goes on from a snapshot") {
  Story story({1, 2, 3});
  story.establish(1, {1, 2, 3});
  for (int sent = 0; sent < 20; ++sent) {
    story.propose(1);
    story.talk({1, 2});
  }
  const Position applied{story[1].applied(), story[1].term()};
  CHECK(story[1].log().base().index == applied.index - 12);
  story.heartbeat(1, {1, 2, 3});
  story.heartbeat(1, {1, 2, 3});
  REQUIRE(story[1].followers().at(MemberId{3}).state == Progress::State::snapshot);

  REQUIRE(story[3].restore(applied, seats_of({1, 2, 3})));
  const Index index = story.propose(1);
  story.talk({1, 3});
  CHECK(story[1].commit() == index);
  CHECK(story[1].log().base().index == index - story_settings().disk_tail.entries);
}

TEST_CASE("a stale snapshot, or one that the log leads to, replaces nothing") {
  Story story({1, 2, 3});
  msg::RaftAppend entries = append(2, 0, 0, {1, 1, 2, 2});
  entries.commit = 2;
  story.give(3, 1, entries);
  CHECK_FALSE(story[3].hear_leader(MemberId{2}, Term{1}));
  CHECK_FALSE(story[3].restore({1, Term{1}}, {}));
  CHECK(story[3].commit() == 2);
  CHECK_FALSE(story[3].restore({3, Term{2}}, {}));
  CHECK(story[3].commit() == 3);
  CHECK(story[3].log().last() == 4);
}

TEST_CASE("a leader whose successor does not take over carries on") {
  Story story({1, 2, 3});
  story.establish(1, {1, 2, 3});
  REQUIRE(story[1].hand_over());
  story.talk({1});
  story.pass(story_settings().hand_over, 1);
  CHECK(story[1].leads());
  CHECK_FALSE(story[1].handing_over());
}

}  // namespace
}  // namespace mesh
