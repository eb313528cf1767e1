// Several rosters together in virtual time, around one register and fixed seats.
#include <doctest/doctest.h>

#include <functional>
#include <set>

#include "base/runtime.hpp"
#include "fleet/member.hpp"
#include "fleet/register.hpp"
#include "fleet/roster.hpp"
#include "fleet/view.hpp"

namespace mesh {
namespace {

using msg::Presence;
using Script = std::function<void(const Envelope&, Context&)>;

class Scripted final : public Actor {
 public:
  explicit Scripted(Script script) : script_(std::move(script)) {}
  void receive(const Envelope& mail, Context& context) override { script_(mail, context); }

 private:
  Script script_;
};

/// Member 1 leads and has the only register. Member 2 is a standby, and 3 and 4 hold no seat.
class Fleet {
 public:
  Fleet() {
    start(1);
    REQUIRE(until([&] { return registered(1, 1); }));
    for (std::uint64_t id = 2; id <= 4; ++id) {
      propose(msg::AdmitMember{.name = name(id), .key = name(id)});
      start(id, {{.id = founder, .name = name(1)}});
    }
    REQUIRE(until([&] { return registered(3, 4) && registered(4, 3) && registered(2, 2); }));
  }

  void start(std::uint64_t id, const std::vector<msg::MemberRecord>& known = {}) {
    if (sites_.contains(id)) sites_[id]->halt();
    views.erase(id);
    const auto site = sites_[id] =
        runtime_->add_site(MemberId{id}, [this](const Address& address) { return make(address); });
    for (const Role role : {Role::link, Role::store, Role::replica, Role::desk}) {
      site->start(local(role), msg::Start{});
    }
    const msg::MemberRecord self{
        .id = MemberId{id}, .name = name(id), .incarnation = ++incarnations_[id]};
    site->start(local(Role::roster), msg::RosterStart{.self = {self}, .known = known});
  }

  void propose(const Payload& command) {
    sites_[1]->post({.to = local(Role::replica),
                     .payload = msg::Propose{.kind = command.kind(), .body = command.copy()}});
  }

  bool until(const std::function<bool()>& holds, Duration limit = 2s) {
    const Instant deadline = runtime_->now() + limit;
    while (runtime_->now() <= deadline) {
      while (runtime_->runnable() > 0) runtime_->run_one(0);
      if (holds()) return true;
      runtime_->fire_next_timer();
    }
    return false;
  }

  msg::MemberView seen(std::uint64_t by, std::uint64_t id) {
    const msg::MemberView* member = find_member(views[by], MemberId{id});
    return member != nullptr ? *member : msg::MemberView{.record = {{}}};
  }
  bool registered(std::uint64_t by, std::uint64_t id) {
    return seen(by, id).record.at(0).incarnation == incarnations_[id];
  }

  std::map<std::uint64_t, msg::FleetView> views;
  std::set<std::uint64_t> cut_off;

 private:
  static std::string name(std::uint64_t id) { return "m" + std::to_string(id); }

  std::unique_ptr<Actor> make(const Address& address) {
    if (address.role == Role::roster) return std::make_unique<Roster>();
    if (address.role == Role::member) return std::make_unique<Member>();
    return std::make_unique<Scripted>([this](const Envelope& mail, Context& context) {
      const Address& self = context.self();
      if (self.role == Role::link) carry(mail, raw(self.member));
      if (self.role == Role::store) store(mail, context);
      if (self.role == Role::replica && raw(self.member) <= 2) replicate(mail, context);
      if (const auto view = mail.payload.as<msg::FleetView>()) views[raw(self.member)] = *view;
    });
  }

  void carry(const Envelope& mail, std::uint64_t from) {
    const std::uint64_t to = raw(mail.to.member);
    if (sites_.contains(to) && !cut_off.contains(from) && !cut_off.contains(to)) {
      sites_[to]->post(mail);
    }
  }

  void store(const Envelope& mail, Context& context) {
    auto& rows = rows_[context.self().member];
    if (const auto write = mail.payload.as<msg::WriteRows>()) {
      for (const auto& put : write->changes)
        rows[put.key.c()] = {.key = put.key, .value = put.value};
      context.reply(msg::Done{});
    } else if (mail.payload.is<msg::ReadRows>()) {
      msg::Scanned all;
      for (const auto& [place, row] : rows) all.rows.push_back(row);
      context.reply(msg::Rows{.scans = {all}});
    }
  }

  void replicate(const Envelope& mail, Context& context) {
    if (mail.payload.is<msg::WatchLeadership>()) {
      context.reply(msg::Leadership{.term = Term{1},
                                    .leader = founder,
                                    .ready = context.self().member == founder,
                                    .voters = {founder},
                                    .standbys = {MemberId{2}}});
    } else if (const auto proposal = mail.payload.as<msg::Propose>()) {
      std::vector<msg::RowChange> changes;
      Applying applying{.context = context, .changes = changes};
      context.reply(register_.apply({proposal->kind, proposal->body}, applying).value());
    }
  }

  Register register_;
  std::map<MemberId, std::map<std::uint64_t, msg::Row>> rows_;
  std::map<std::uint64_t, std::uint64_t> incarnations_;
  std::unique_ptr<SteppedRuntime> runtime_ = SteppedRuntime::make();
  std::map<std::uint64_t, std::shared_ptr<Site>> sites_;
};

TEST_CASE("members with no seat know the leader and every record, and watch only the replicas") {
  Fleet fleet;
  CHECK_FALSE(fleet.until([&] { return is_lost(fleet.views[1], MemberId{4}); }, 10s));
  CHECK(fleet.views[4].leader == founder);
  CHECK(fleet.seen(4, 2).standby);
  CHECK(fleet.seen(4, 2).presence == Presence::alive);
  CHECK(fleet.seen(2, 4).presence == Presence::alive);
  CHECK(fleet.seen(4, 3).presence == Presence::unknown);
}

TEST_CASE("a member that is cut off is lost in three seconds, and catches up when it is back") {
  Fleet fleet;
  const std::uint64_t actor = fleet.seen(1, 3).actor;
  fleet.cut_off = {3};
  fleet.propose(msg::SetMode{.name = "m3", .mode = msg::Mode::cordoned});
  const auto lost = [&] { return is_lost(fleet.views[1], MemberId{3}); };
  CHECK_FALSE(fleet.until(lost, 2500ms));
  CHECK(fleet.until(lost, 1s));
  CHECK(fleet.until([&] { return fleet.views[3].leader == MemberId::none; }));

  fleet.cut_off = {};
  CHECK(fleet.until([&] { return fleet.seen(3, 3).record.at(0).mode == msg::Mode::cordoned; }));
  CHECK(fleet.until([&] { return fleet.seen(1, 3).actor > actor; }));
  CHECK(fleet.views[3].leader == founder);
}

TEST_CASE("a member with no log starts again from the records and seats that it stored") {
  Fleet fleet;
  fleet.cut_off = {4};
  fleet.start(4);
  CHECK(fleet.until([&] { return fleet.views[4].members.size() == 4; }));
  CHECK(fleet.seen(4, 1).voter);
  fleet.cut_off = {};
  CHECK(fleet.until([&] { return fleet.registered(3, 4); }));
  CHECK(fleet.seen(1, 4).incarnation == 2);
}

}  // namespace
}  // namespace mesh
