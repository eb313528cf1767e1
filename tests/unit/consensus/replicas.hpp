// Real replicas and stores in virtual time, over simulated disks and a network that loses mail.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>

#include "base/runtime.hpp"
#include "consensus/replica.hpp"
#include "disk/memory_disk.hpp"
#include "store/store.hpp"

namespace mesh::test {

using Numbers = std::vector<std::uint64_t>;

/// What a replica's version of mesh knows, and how far its register has come.
struct Lore {
  std::set<Kind> commands{kind_of<msg::Tick>, kind_of<msg::Exited>};
  std::uint64_t members_version = 0;
};

/// Lists the serial of each Tick that it is given as a command, and answers with the list's length.
class Tally final : public Machine {
 public:
  Tally(Numbers& numbers, Lore& lore) : numbers_(numbers), lore_(lore) {}

  std::vector<msg::Space> restores_from() const override { return {msg::Space::jobs}; }
  void clear() override { numbers_.clear(); }
  bool restore(const msg::Row& row) override {
    numbers_.push_back(decode<msg::Tick>(row.value).value().serial);
    return row.key.c() == numbers_.size();
  }
  void restored(Context& /*context*/) override {}

  std::optional<Payload> apply(const Payload& command, Applying& applying) override {
    if (command.is<msg::Exited>()) {
      ++lore_.members_version;
      return msg::Done{};
    }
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
  Lore& lore_;
};

/// An Exited stands for the removal of the member in its key.
class Rules final : public CommandRules {
 public:
  explicit Rules(const Lore& lore) : lore_(lore) {}

  bool knows(const Payload& command) const override {
    return lore_.commands.contains(command.kind());
  }
  std::optional<MemberId> removes(const Payload& command) const override {
    const auto removal = command.as<msg::Exited>();
    return removal ? std::optional{MemberId{removal->key}} : std::nullopt;
  }
  /// Eve may do nothing, and any user's command takes names.
  Result<Payload> admit(const Payload& request, const Petitioner& from) const override {
    if (from.user == "eve") return failure("not eve");
    return request;
  }
  std::optional<std::string> takes_names_for(const Payload& /*command*/,
                                             const Petitioner& from) const override {
    return from.user.empty() ? std::nullopt : std::optional{from.user};
  }
  std::uint64_t members_version() const override { return lore_.members_version; }
  std::string name_of(MemberId member) const override { return "m" + std::to_string(raw(member)); }

 private:
  const Lore& lore_;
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
inline ConsensusSettings small_settings() {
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
    Lore lore;
    bool listed = true;
    bool may_vote = true;
    /// Where it is set, a failure of the replica is kept there and is no fault.
    std::optional<std::string> failure;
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
                       [&member](const std::string& failure) {
                         if (member.failure) {
                           member.failure->append(failure);
                         } else {
                           CHECK(failure == "");
                         }
                       });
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
    msg::Candidates candidates{.version = candidates_version};
    for (const auto& [id, member] : members) {
      if (member.listed)
        candidates.members.emplace_back(MemberId{id}, !!member.site, member.may_vote);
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

  std::uint64_t remove(std::uint64_t id, std::uint64_t leaving) {
    const Payload removal = msg::Exited{.key = leaving};
    return tell(id, msg::Propose{.kind = removal.kind(), .body = removal.copy()});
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
  std::uint64_t candidates_version = 0;

 private:
  std::unique_ptr<Actor> make(std::uint64_t id, Role role) {
    Member& member = members.at(id);
    if (role == Role::store) return std::make_unique<Store>(member.disk->mount());
    if (role == Role::replica) {
      std::vector<std::unique_ptr<Machine>> machines;
      machines.push_back(std::make_unique<Tally>(member.numbers, member.lore));
      auto replica = std::make_unique<Replica>(
          std::move(machines), std::make_unique<Rules>(member.lore), small_settings());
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

}  // namespace mesh::test
