// Real replicas and stores in virtual time, over simulated disks and a network that loses mail.
#include "consensus/replica.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>

#include "base/runtime.hpp"
#include "disk/memory_disk.hpp"
#include "store/store.hpp"

namespace mesh {
namespace {

using Numbers = std::vector<std::uint64_t>;

/// Lists the serial of each Tick that it is given as a command, and answers with the list's length.
class Tally final : public Machine {
 public:
  explicit Tally(Numbers& numbers) : numbers_(numbers) {}

  std::vector<msg::Space> restores_from() const override { return {msg::Space::jobs}; }
  void clear() override { numbers_.clear(); }
  bool restore(const msg::Row& row) override {
    numbers_.push_back(decode<msg::Tick>(row.value).value().serial);
    return row.key.c() == numbers_.size();
  }
  void restored(Context& /*context*/) override {}

  std::optional<Payload> apply(const Payload& command, Applying& applying) override {
    const auto tick = command.as<msg::Tick>();
    if (!tick) return std::nullopt;
    numbers_.push_back(tick->serial);
    applying.put({msg::Space::jobs, 0, 0, numbers_.size()}, command);
    return msg::Tick{.serial = numbers_.size()};
  }

  bool handle(const Payload& message, const Asker& asker, bool /*leading*/,
              Context& context) override {
    if (!message.is<msg::Start>()) return false;
    context.answer(asker, msg::Tick{.serial = numbers_.size()});
    return true;
  }

 private:
  Numbers& numbers_;
};

class Script final : public Actor {
 public:
  using Step = std::function<void(const Envelope&, Context&)>;
  explicit Script(Step step) : step_(std::move(step)) {}
  void receive(const Envelope& envelope, Context& context) override { step_(envelope, context); }

 private:
  Step step_;
};

/// Small enough that a few dozen commands need the disk's tail, and then a snapshot in chunks.
ConsensusSettings small_settings() {
  ConsensusSettings settings;
  settings.append.entries = 3;
  settings.window.entries = 8;
  settings.memory_tail.entries = 2;
  settings.disk_tail.entries = 4;
  settings.disk_tail_for_absent.entries = 16;
  settings.min_compaction.entries = 2;
  settings.page_bytes = 1000;
  settings.replace_after = 20s;
  return settings;
}

class World {
 public:
  struct Member {
    std::shared_ptr<sim::MemoryDisk> disk;
    std::shared_ptr<Site> site;
    const Replica* replica = nullptr;
    Numbers numbers;
    msg::Leadership leadership;
    bool listed = true;
  };

  World(std::uint64_t size, std::uint64_t seed) : random(seed) {
    clock_ = runtime_->add_site(MemberId{99}, [this](const Address& /*address*/) {
      return std::make_unique<Script>([this](const Envelope& mail, Context& context) {
        if (mail.payload.is<msg::Tick>()) context.after(from_ms(mail.tag), msg::Done{});
        if (mail.payload.is<msg::Done>()) rang_ = true;
      });
    });
    clock_->start(local(Role::node), msg::Start{});
    for (std::uint64_t id = 1; id <= size; ++id) start(id);
  }

  void start(std::uint64_t id) {
    Member& member = members[id];
    if (!member.disk) member.disk = std::make_shared<sim::MemoryDisk>(random.next());
    member.leadership = {};
    member.site = runtime_->add_site(
        MemberId{id}, [this, id](const Address& address) { return make(id, address.role); });
    for (const Role role : {Role::node, Role::client, Role::link, Role::store}) {
      member.site->start(local(role), msg::Start{});
    }
    member.site->start(local(Role::replica),
                       msg::ReplicaStart{.found = id == 1, .seed = random.next()},
                       [](const std::string& failure) { CHECK(failure == ""); });
    announce();
  }

  void crash(std::uint64_t id) {
    Member& member = members.at(id);
    std::exchange(member.site, nullptr)->halt();
    member.disk->crash();
    member.leadership = {};
    announce();
  }

  void announce() {
    msg::Candidates candidates;
    for (const auto& [id, member] : members) {
      if (member.listed) candidates.members.emplace_back(MemberId{id}, !!member.site, true);
    }
    for (const auto& [id, member] : members) tell(id, candidates);
  }

  /// Returns the tag under which the answer will be in `answers`.
  std::uint64_t tell(std::uint64_t id, const Payload& payload) {
    if (const auto& site = members.at(id).site) {
      site->post({remote(MemberId{id}, Role::client), local(Role::replica), tag_ + 1, payload});
    }
    return ++tag_;
  }

  std::uint64_t propose(std::uint64_t id, std::uint64_t number) {
    const Payload tick = msg::Tick{.serial = number};
    return tell(id, msg::Propose{.request = number, .kind = tick.kind(), .body = tick.copy()});
  }

  std::uint64_t read(std::uint64_t id, bool stale) {
    return tell(id, msg::Read{.stale = stale, .kind = kind_of<msg::Start>});
  }

  Payload await(std::uint64_t tag) {
    REQUIRE(within(10s, [&] { return answers.contains(tag); }));
    return answers.at(tag);
  }

  std::uint64_t count(std::uint64_t tag) { return await(tag).as<msg::Tick>().value().serial; }

  void pass(Duration time) {
    rang_ = false;
    clock_->post({.to = local(Role::node), .tag = to_ms(time), .payload = msg::Tick{}});
    while (!rang_) {
      if (runtime_->runnable() > 0) {
        runtime_->run_one(random.below(runtime_->runnable()));
      } else {
        runtime_->fire_next_timer();
      }
    }
  }

  bool within(Duration limit, const std::function<bool()>& holds) {
    const Instant until = runtime_->now() + limit;
    while (!holds() && runtime_->now() < until) pass(std::max<Duration>(limit / 500, 1ms));
    return holds();
  }

  /// The ready leader of the latest term, or 0.
  std::uint64_t leader() const {
    const auto latest = leaders_.rbegin();
    return latest != leaders_.rend() && members.at(latest->second).leadership.ready ? latest->second
                                                                                    : 0;
  }

  bool seats(std::size_t voters, std::size_t standbys, Duration limit = 10s) {
    return within(limit, [&] {
      if (leader() == 0) return false;
      const msg::Leadership& now = members.at(leader()).leadership;
      return now.voters.size() == voters && now.standbys.size() == standbys &&
             raft(leader()).may_change_seats();
    });
  }

  const Raft& raft(std::uint64_t id) const { return *members.at(id).replica->raft(); }

  Random random;
  std::map<std::uint64_t, Member> members;
  std::map<std::uint64_t, Payload> answers;
  std::map<Kind, std::uint64_t> carried;
  std::uint64_t loss_percent = 0;
  std::uint64_t isolated = 0;

 private:
  std::unique_ptr<Actor> make(std::uint64_t id, Role role) {
    Member& member = members.at(id);
    if (role == Role::store) return std::make_unique<Store>(member.disk->mount());
    if (role == Role::replica) {
      std::vector<std::unique_ptr<Machine>> machines;
      machines.push_back(std::make_unique<Tally>(member.numbers));
      auto replica = std::make_unique<Replica>(std::move(machines), small_settings());
      member.replica = replica.get();
      return replica;
    }
    return std::make_unique<Script>([this, id, role](const Envelope& mail, Context& /*context*/) {
      if (mail.payload.is<msg::Start>()) return;
      if (role == Role::link) carry(mail);
      if (role == Role::client) CHECK(answers.emplace(mail.tag, mail.payload).second);
      if (role == Role::node) note(id, mail.payload.as<msg::Leadership>().value());
    });
  }

  void carry(const Envelope& mail) {
    const auto& site = members.at(raw(mail.to.member)).site;
    if (!site || raw(mail.from.member) == isolated || raw(mail.to.member) == isolated) return;
    if (random.below(100) < loss_percent) return;
    ++carried[mail.payload.kind()];
    site->post(mail);
  }

  void note(std::uint64_t id, const msg::Leadership& leadership) {
    members.at(id).leadership = leadership;
    if (leadership.leader == MemberId::none) return;
    const std::uint64_t named = raw(leadership.leader);
    CHECK(leaders_.emplace(leadership.term, named).first->second == named);
  }

  std::map<Term, std::uint64_t> leaders_;
  std::uint64_t tag_ = 0;
  bool rang_ = false;
  std::unique_ptr<SteppedRuntime> runtime_ = SteppedRuntime::make();
  std::shared_ptr<Site> clock_;
};

TEST_CASE("a fleet of one leads at once, and a request takes effect once across a restart") {
  World world(1, 1);
  REQUIRE(world.seats(1, 0, 20ms));
  CHECK(world.count(world.propose(1, 70)) == 1);
  CHECK(world.count(world.propose(1, 80)) == 2);
  CHECK_FALSE(world.raft(1).deadline().has_value());
  world.crash(1);
  world.start(1);
  REQUIRE(world.seats(1, 0, 20ms));
  CHECK(world.count(world.propose(1, 70)) == 1);
  CHECK(world.count(world.read(1, false)) == 2);
  CHECK(world.await(world.tell(1, msg::HandOver{})).is<msg::Done>());
}

TEST_CASE("an unknown command, an unknown question and an oversized command fail") {
  World world(1, 1);
  REQUIRE(world.seats(1, 0));
  CHECK(world.await(world.tell(1, msg::Propose{.kind = 5})).is<msg::Failure>());
  CHECK(world.await(world.tell(1, msg::Read{.kind = 5})).is<msg::Failure>());
  const auto refusal = world.await(world.tell(1, msg::Propose{.body = Bytes((8U << 20U) + 1)}));
  CHECK(refusal.as<msg::Failure>().value().fault == Fault::bad_input);
}

TEST_CASE("the seats follow the fleet's size") {
  World world(1, 2);
  const std::vector<std::pair<std::size_t, std::size_t>> expected{{1, 1}, {3, 0}, {3, 1}, {5, 0},
                                                                  {5, 1}, {5, 2}, {5, 2}};
  for (const auto& [voters, standbys] : expected) {
    world.start(world.members.size() + 1);
    world.pass(1s);
    CHECK(world.seats(voters, standbys, 0s));
  }
  CHECK(world.raft(8).log().last() == 0);
  CHECK(world.await(world.read(8, true)).is<msg::NotLeader>());
}

TEST_CASE("a follower refuses commands and fresh reads, and soon serves stale ones") {
  World world(3, 3);
  REQUIRE(world.seats(3, 0));
  CHECK(world.count(world.propose(1, 7)) == 1);
  CHECK(world.await(world.propose(2, 8)).is<msg::NotLeader>());
  CHECK(world.await(world.read(2, false)).is<msg::NotLeader>());
  CHECK(world.count(world.read(2, true)) == 1);
}

TEST_CASE("a leader that is known to be lost is replaced within 200 ms") {
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    World world(seed % 2 == 0 ? 3 : 5, seed);
    REQUIRE(world.seats(world.members.size(), 0));
    world.pass(3s);
    world.propose(1, 7);
    world.pass(1ms);
    world.crash(1);
    REQUIRE(world.within(200ms, [&] { return world.leader() != 0; }));
    CHECK(world.count(world.propose(world.leader(), 7)) == 1);
  }
}

TEST_CASE("a leader that is cut off steps down, and answers what waited with NotLeader") {
  World world(3, 4);
  REQUIRE(world.seats(3, 0));
  world.isolated = 1;
  const std::uint64_t command = world.propose(1, 7);
  const std::uint64_t question = world.read(1, false);
  CHECK(world.await(command).is<msg::NotLeader>());
  CHECK(world.await(question).is<msg::NotLeader>());
  CHECK(world.within(5s, [&] { return world.leader() > 1; }));
}

TEST_CASE("a leader hands over before it stops") {
  World world(3, 5);
  REQUIRE(world.seats(3, 0));
  CHECK(world.await(world.tell(1, msg::HandOver{})).is<msg::Done>());
  CHECK(world.within(50ms, [&] { return world.leader() > 1; }));
}

TEST_CASE("one slow disk, even the leader's, causes no election and stops no commit") {
  World world(3, 6);
  REQUIRE(world.seats(3, 0));
  const Term term = world.raft(1).term();
  world.members.at(1).disk->set_slow(20s);
  for (std::uint64_t number = 1; number <= 20; ++number) {
    CHECK(world.count(world.propose(1, number)) == number);
    world.pass(500ms);
  }
  CHECK(world.raft(1).term() == term);
}

TEST_CASE("a full disk acknowledges nothing, says why, and goes on when there is room") {
  World world(1, 7);
  REQUIRE(world.seats(1, 0));
  world.members.at(1).disk->set_full(true);
  const std::uint64_t waiting = world.propose(1, 7);
  world.pass(5s);
  CHECK_FALSE(world.answers.contains(waiting));
  const auto refusal = world.await(world.propose(1, 8)).as<msg::Failure>().value();
  CHECK(refusal.message.find("full") != std::string::npos);
  world.members.at(1).disk->set_full(false);
  CHECK(world.count(waiting) == 1);
}

TEST_CASE("a leader whose disk is full passes its place on") {
  World world(3, 8);
  REQUIRE(world.seats(3, 0));
  world.members.at(1).disk->set_full(true);
  world.propose(1, 7);
  REQUIRE(world.within(1s, [&] { return world.leader() > 1; }));
  CHECK(world.count(world.propose(world.leader(), 8)) == 2);
}

TEST_CASE("a follower that was briefly away gets entries, and one long away a snapshot") {
  World world(3, 9);
  REQUIRE(world.seats(3, 0));
  std::uint64_t number = 0;
  for (const bool long_away : {false, true}) {
    world.crash(3);
    world.pass(2s);
    for (int sent = 0; sent < (long_away ? 60 : 8); ++sent) world.await(world.propose(1, ++number));
    world.start(3);
    CHECK(world.within(2s, [&] { return world.members.at(3).numbers.size() == number; }));
    CHECK((world.carried[kind_of<msg::SnapshotChunk>] > 4) == long_away);
    CHECK(world.members.at(3).numbers == world.members.at(1).numbers);
  }
}

TEST_CASE("a voter that is lost for long gives its seat to a standby, and learns it on return") {
  World world(6, 10);
  REQUIRE(world.seats(5, 1));
  const std::uint64_t lost = raw(world.raft(1).log().seats().voters.back());
  world.crash(lost);
  world.pass(15s);
  CHECK(votes(world.raft(1).log().seats(), MemberId{lost}));
  world.pass(6s);
  CHECK(world.seats(5, 0, 0s));
  CHECK_FALSE(votes(world.raft(1).log().seats(), MemberId{lost}));

  world.start(7);
  world.start(8);
  world.pass(1s);
  REQUIRE_FALSE(is_seated(world.raft(1).log().seats(), MemberId{lost}));
  world.start(lost);
  world.pass(4s);
  const auto status = world.await(world.tell(lost, msg::ReplicaQuery{})).as<msg::ReplicaStatus>();
  CHECK(status.value().role == "member");
}

TEST_CASE("a loss without a standby lowers nothing") {
  World world(3, 11);
  REQUIRE(world.seats(3, 0));
  world.crash(3);
  world.pass(30s);
  CHECK(world.seats(3, 0, 0s));
}

TEST_CASE("a removed member loses its seat, even the leader, but not to a list that only lags") {
  World world(4, 12);
  REQUIRE(world.seats(3, 1));
  const Index seated_at = world.raft(1).log().seats_index();
  for (const bool listed : {false, true}) {
    world.members.at(2).listed = listed;
    world.announce();
    world.pass(3s);
  }
  CHECK(world.raft(1).log().seats_index() == seated_at);
  world.members.at(1).listed = false;
  world.announce();
  world.pass(6s);
  REQUIRE(world.seats(3, 0));
  CHECK_FALSE(is_seated(world.raft(world.leader()).log().seats(), MemberId{1}));
}

void disturb(World& world) {
  const std::uint64_t leader = world.leader();
  const bool aims = leader != 0 && world.random.below(2) == 0;
  const std::uint64_t id = aims ? leader : 1 + world.random.below(world.members.size());
  World::Member& member = world.members.at(id);
  const std::uint64_t fault = world.random.below(12);
  if (!member.site) {
    world.start(id);
  } else if (fault < 2) {
    world.crash(id);
    if (fault == 0) world.start(id);
  } else if (fault < 4) {
    world.isolated = fault == 2 ? id : 0;
  } else if (fault < 7) {
    member.disk->set_full(fault == 4);
    member.disk->set_slow(fault == 5 ? 300ms : 0ms);
  } else if (fault == 7) {
    world.tell(id, msg::HandOver{});
  } else if (fault == 8) {
    world.loss_percent = world.random.below(25);
  } else {
    for (auto& [other, one] : world.members) {
      if (!one.site) world.start(other);
      one.disk->set_full(false);
    }
  }
}

void heal(World& world) {
  world.loss_percent = 0;
  world.isolated = 0;
  for (auto& [id, member] : world.members) {
    member.disk->set_full(false);
    member.disk->set_slow({});
    if (member.site) world.crash(id);
  }
  for (auto& [id, member] : world.members) world.start(id);
}

TEST_CASE("replicas agree, and keep what was acknowledged, through crashes and lost mail") {
  std::uint64_t chunks = 0;
  std::uint64_t acknowledged = 0;
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    CAPTURE(seed);
    World world(3 + seed % 3, seed);
    std::map<std::uint64_t, std::uint64_t> proposed;
    for (std::uint64_t number = 1; number <= 300; ++number) {
      // Some requests are repeats, as a client's would be.
      const std::uint64_t request = number - std::min(number - 1, world.random.below(3));
      if (world.leader() != 0) proposed[world.propose(world.leader(), request)] = request;
      world.pass(from_ms(world.random.below(number % 4 == 0 ? 400 : 3)));
      if (number % 6 == 0) disturb(world);
    }
    heal(world);
    world.pass(5s);
    REQUIRE(world.leader() != 0);

    const Numbers& agreed = world.members.at(world.leader()).numbers;
    for (const auto& [id, member] : world.members) CHECK(member.numbers == agreed);
    CHECK(std::set(agreed.begin(), agreed.end()).size() == agreed.size());
    for (const auto& [tag, request] : proposed) {
      const auto place = world.answers[tag].as<msg::Tick>();
      if (!place) continue;
      ++acknowledged;
      CHECK(agreed.at(place->serial - 1) == request);
    }
    chunks += world.carried[kind_of<msg::SnapshotChunk>];
  }
  CHECK(acknowledged > 500);
  CHECK(chunks > 0);
}

}  // namespace
}  // namespace mesh
