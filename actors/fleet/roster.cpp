// Gathers the records and the leadership, and tells the member's other actors of each change.
#include "fleet/roster.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "base/error.hpp"
#include "base/log.hpp"

namespace mesh {
namespace {

constexpr std::array viewers{Role::desk,    Role::blobs,      Role::collector,   Role::executor,
                             Role::monitor, Role::reconciler, Role::switchboard, Role::courier};

bool shares_host(const msg::MemberRecord& one, const msg::MemberRecord& other) {
  return !one.host.empty() && !other.host.empty() && !one.host.front().hostname.empty() &&
         one.host.front().hostname == other.host.front().hostname;
}

/// With only the members that are watched from here, or are on this host.
msg::FleetView of_neighbours(const msg::FleetView& whole, const msg::MemberRecord& self) {
  msg::FleetView near{.fleet = whole.fleet, .term = whole.term, .leader = whole.leader};
  std::copy_if(whole.members.begin(), whole.members.end(), std::back_inserter(near.members),
               [&](const msg::MemberView& one) {
                 return one.presence != msg::Presence::unknown ||
                        shares_host(self, one.record.front());
               });
  return near;
}

/// With every member, but not its host, key or address.
msg::FleetView in_outline(const msg::FleetView& whole) {
  msg::FleetView outline{.fleet = whole.fleet, .term = whole.term, .leader = whole.leader};
  outline.members.reserve(whole.members.size());
  for (const msg::MemberView& one : whole.members) {
    const msg::MemberRecord& record = one.record.front();
    msg::MemberView& brief = outline.members.emplace_back();
    brief.record.push_back({.id = record.id, .name = record.name});
    brief.record.front().worker = record.worker;
    brief.record.front().mode = record.mode;
    brief.presence = one.presence;
    brief.voter = one.voter;
    brief.standby = one.standby;
  }
  return outline;
}

/// Each viewer unpacks all that it is sent, so in a large fleet it is sent only what it reads.
void tell_viewers_briefly(const msg::FleetView& whole, const msg::MemberRecord& self,
                          Context& context) {
  const Payload near = of_neighbours(whole, self);
  const Payload outline = in_outline(whole);
  for (const Role role : viewers) {
    if (role == Role::desk) continue;
    context.send(local(role), role == Role::blobs || role == Role::courier ? outline : near);
  }
}

}  // namespace

void Roster::receive(const Envelope& mail, Context& context) {
  dispatch<msg::RosterHeartbeat, msg::Tick, msg::RosterStart, msg::Exited, msg::Leadership,
           msg::PeerConnected, msg::PeerRefused, msg::RosterPull, msg::RosterRecords, msg::Rows,
           msg::Done, msg::Failure, msg::NotLeader, msg::WatchFleet, msg::MembersQuery>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
}

void Roster::on(msg::RosterStart start, Context& context) {
  fleet_ = std::move(start.fleet);
  self_ = std::move(start.self.at(0));
  leader_news_ = LeaderNews(self_.id);
  // These have version 0: they say whom to ask, and give way to whatever the register holds.
  for (msg::MemberRecord& hint : start.known) {
    hint.version = 0;
    records_.merge(std::move(hint));
  }
  records_.merge({.id = self_.id, .name = self_.name, .address = self_.address, .key = self_.key});
  revive(self_.id, self_.incarnation, context);

  context.send(local(Role::store), RosterRows::query());
  context.send(local(Role::replica), msg::WatchLeadership{});
  context.send(local(Role::replica), msg::RosterPull{});
  context.watch(local(Role::link));
  context.after(settings_.beat, msg::Tick{.serial = raw(Alarm::beat)});
}

void Roster::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == raw(Alarm::publish)) {
    if (publish_due_) publish(context);
    return;
  }
  if (tick.serial == raw(Alarm::beat)) {
    pulled_this_beat_ = false;
    quick_announcements_ = 0;
    if (!loaded_) context.send(local(Role::store), RosterRows::query());
    if (std::exchange(link_exited_, false)) greet_new_link(context);
    beat(context);
    save(context);
    context.after(settings_.beat, tick);
  }
  announce(context);
}

void Roster::on(const msg::Exited& exited, Context& context) {
  if (exited.role == Role::member) {
    const auto peer = std::find_if(peers_.begin(), peers_.end(), [&](const auto& entry) {
      return entry.second.actor == exited.key;
    });
    if (peer == peers_.end()) return;
    if (peer->first == self_.id) {
      revive(self_.id, self_.incarnation, context);
    } else {
      lose(peer->first, "it has gone silent", context);
    }
    return;
  }
  if (exited.role == Role::link) link_exited_ = true;
  const auto subscriber = subscribers_.find(local(exited.role, exited.key));
  if (subscriber == subscribers_.end()) return;
  // The exit may be that of a predecessor at the same address. A second look settles it.
  if (std::exchange(subscriber->second, true)) {
    subscribers_.erase(subscriber);
  } else {
    context.watch(subscriber->first);
  }
}

void Roster::on(msg::Leadership leadership, Context& context) {
  leader_news_.replica_says(std::move(leadership));
  // This may be the first word of a replica that has started again.
  told_replica_ = {};
  choose_peers(context);
}

void Roster::on(const msg::RosterPull& pull, Context& context) {
  context.reply(records_.since(pull.since));
}

void Roster::on(msg::RosterRecords update, Context& context) {
  if (update.since > records_.version()) {
    context.reply(msg::RosterPull{.since = records_.version()});
    return;
  }
  bool news = false;
  bool is_pressing = false;
  bool only_arrivals = true;
  for (msg::MemberRecord& record : update.records) {
    const bool arrives = is_arrival(record);
    const bool presses = !arrives && (record.removed || record.id == self_.id);
    if (!records_.merge(std::move(record))) continue;
    news = true;
    is_pressing = is_pressing || presses;
    only_arrivals = only_arrivals && arrives;
  }
  if (!news) return;
  if (is_pressing || !is_large()) return choose_peers(context);
  peers_stale_ = true;
  // Only a leader acts on another member's mode.
  const bool is_as_a_loss = !only_arrivals && leader() == self_.id;
  changed(context,
          is_as_a_loss ? settings_.loss_wait_per_member : settings_.arrival_wait_per_member);
}

/// Whether the record says no more than that a member has joined or started.
bool Roster::is_arrival(const msg::MemberRecord& record) const {
  const msg::MemberRecord* held = records_.find(record.id);
  if (held == nullptr) return true;
  return !record.removed && record.mode == held->mode &&
         (held->version == 0 || record.incarnation > held->incarnation);
}

void Roster::on(const msg::Rows& rows, Context& context) {
  if (std::exchange(loaded_, true)) return;
  rows_.load(rows, records_, leader_news_);
  choose_peers(context);
  probe(own_heartbeat(false), context);
}

void Roster::on(const msg::Done& /*done*/, Context& context) {
  if (context.sender().role == Role::store) {
    rows_.confirmed(context.tag());
    return;
  }
  const msg::MemberRecord& record = *records_.find(self_.id);
  if (record.incarnation == self_.incarnation && record.name != self_.name) {
    log::warning("this member is still named {}: the name '{}' is taken or not allowed",
                 record.name, self_.name);
  }
}

void Roster::on(const msg::Failure& refusal, Context& context) {
  if (context.sender().role == Role::store) {
    if (!loaded_) on(msg::Rows{}, context);
  } else if (refusal.fault == Fault::bad_input && !std::exchange(announcement_refused_, true)) {
    log::error("this member cannot take work: {}", refusal.message);
  }
}

void Roster::on(const msg::NotLeader& /*refusal*/, Context& context) {
  if (++quick_announcements_ > settings_.quick_announcements) return;
  context.after(settings_.announce_again, msg::Tick{.serial = raw(Alarm::announce)});
}

void Roster::on(const msg::WatchFleet& /*request*/, Context& context) {
  const Address subscriber = context.sender().on(MemberId::none);
  context.reply(view());
  const bool is_viewer =
      std::find(viewers.begin(), viewers.end(), subscriber.role) != viewers.end();
  if (context.sender().member != self_.id || (is_viewer && subscriber.key == 0)) return;
  subscribers_[subscriber] = false;
  context.watch(subscriber);
}

void Roster::on(const msg::MembersQuery& /*query*/, Context& context) {
  context.reply(view());
}

/// The changes that the waiting mail brings are published together.
void Roster::changed(Context& context, Duration wait_per_member) {
  Instant due = context.now();
  if (is_large()) {
    const Duration wait = wait_per_member * std::ssize(records_.all());
    due = std::max(due, published_ + std::min(wait, settings_.longest_wait));
  }
  if (publish_due_ && *publish_due_ <= due) return;
  publish_due_ = due;
  context.after(due - context.now(), msg::Tick{.serial = raw(Alarm::publish)});
}

void Roster::publish(Context& context) {
  if (peers_stale_) choose_peers(context);
  publish_due_.reset();
  published_ = context.now();
  tell_link(context);
  tell_replica(context);
  tell_followers(context);
  msg::FleetView fresh = view();
  if (fresh == told_view_) return;
  // This goes before the view, so that a founder is in the register before any client's command.
  if (fresh.leader != told_view_.leader || fresh.term != told_view_.term) announce(context);
  told_view_ = std::move(fresh);
  const Payload payload = told_view_;
  if (is_large()) {
    context.send(local(Role::desk), payload);
    tell_viewers_briefly(told_view_, self_, context);
  } else {
    for (const Role role : viewers) context.send(local(role), payload);
  }
  for (const auto& [address, doubted] : subscribers_) context.send(address, payload);
  save(context);
}

void Roster::tell_link(Context& context) {
  // A list that lacked the stored members would have the link turn them away.
  if (!loaded_) return;
  msg::LinkPeers list;
  for (const auto& [id, record] : records_.all()) {
    list.peers.push_back({.member = id,
                          .name = record.name,
                          .address = record.address,
                          .key = record.key,
                          .worker = record.worker,
                          .removed = record.removed,
                          .incarnation = record.incarnation,
                          .invited_by = record.invited_by});
  }
  if (list == told_link_) return;
  told_link_ = std::move(list);
  context.send(local(Role::link), told_link_);
}

void Roster::tell_replica(Context& context) {
  if (records_.version() == 0) return;
  msg::Candidates list{.version = records_.version()};
  for (const auto& [id, record] : records_.all()) {
    const auto peer = peers_.find(id);
    const bool alive = peer != peers_.end() && peer->second.presence == msg::Presence::alive;
    // A removed member stays listed: one that was only missing would keep its seat for a while.
    list.members.emplace_back(id, alive, !record.worker && !record.removed);
  }
  if (list == told_replica_) return;
  told_replica_ = std::move(list);
  context.send(local(Role::replica), told_replica_);
}

/// A leader does not leave its news, or that of its stepping down, to the next beat.
void Roster::tell_followers(Context& context) {
  const msg::RosterHeartbeat fresh = own_heartbeat(true);
  const msg::RosterHeartbeat told = std::exchange(told_followers_, fresh);
  if (fresh == told || (fresh.leader != self_.id && told.leader != self_.id)) return;
  const Payload news = records_.since(told.version);
  const Payload heartbeat = fresh;
  for (const auto& [id, peer] : peers_) {
    if (id == self_.id || peer.presence != msg::Presence::alive) continue;
    if (fresh.version > told.version) context.send(remote(id, Role::roster), news);
    context.send(remote(id, Role::roster), heartbeat);
  }
}

/// Unlike the others, the link does not ask when it starts.
void Roster::greet_new_link(Context& context) {
  context.watch(local(Role::link));
  if (loaded_) context.send(local(Role::link), told_link_);
}

void Roster::announce(Context& context) {
  const bool current = records_.find(self_.id)->incarnation >= self_.incarnation;
  if (current || announcement_refused_ || leader() == MemberId::none) return;
  const Payload command = msg::AnnounceMember{.record = {self_}};
  context.send(remote(leader(), Role::replica),
               msg::Propose{.kind = command.kind(), .body = command.copy()});
}

void Roster::save(Context& context) {
  if (!loaded_ || records_.all().size() < 2) return;
  if (const auto write = rows_.changes(records_, leader_news_.current())) {
    context.send(local(Role::store), *write, rows_.tag());
  }
}

/// The leader, if it can be expected to serve.
MemberId Roster::leader() const {
  const msg::Leadership& seats = leader_news_.current();
  if (seats.leader == self_.id) return seats.ready ? self_.id : MemberId::none;
  const auto peer = peers_.find(seats.leader);
  const bool usable = peer != peers_.end() && peer->second.presence != msg::Presence::lost;
  return usable ? seats.leader : MemberId::none;
}

msg::FleetView Roster::view() const {
  const msg::Leadership& seats = leader_news_.current();
  msg::FleetView made{.fleet = fleet_, .term = seats.term, .leader = leader()};
  for (const auto& [id, record] : records_.all()) {
    if (record.removed) continue;
    const auto watched = peers_.find(id);
    const Peer peer = watched == peers_.end() ? Peer{} : watched->second;
    made.members.push_back({.record = {record},
                            .presence = peer.presence,
                            .actor = peer.actor,
                            .incarnation = peer.incarnation,
                            .voter = is_voter(seats, id),
                            .standby = is_standby(seats, id)});
  }
  return made;
}

}  // namespace mesh
