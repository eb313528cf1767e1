// The model's network, its played parts, and its faults.
#include "replay_model.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "base/ranges.hpp"
#include "gangs/event_logger.hpp"
#include "gangs/gang.hpp"
#include "gangs/rank.hpp"
#include "schema/blobs.hpp"
#include "schema/consensus.hpp"

namespace mesh::test {

ReplayModel::ReplayModel(std::vector<std::vector<Act>> acts, msg::JobSpec spec, std::uint64_t seed)
    : book{.acts = std::move(acts)}, random(seed), spec_(std::move(spec)) {
  spec_.ranks = static_cast<std::uint32_t>(book.acts.size());
  spec_.programs = {{.name = "played.so"}};
  spec_.crash_limit = 1000;
  output.resize(spec_.ranks);
  printed_in_.resize(spec_.ranks);
  seats_.resize(spec_.ranks);
  while (alive_.size() < 2 * spec_.ranks + 2) add_member();
  for (std::uint32_t rank = 0; rank < spec_.ranks; ++rank) seat(rank, MemberId{rank + 1});
  actors_[gang()] = std::make_unique<Gang>();
  tell_gang();
}

bool ReplayModel::run_until(const std::function<bool()>& holds, Duration limit) {
  const Instant end = now_ + limit;
  while (!holds()) {
    if (mail_.empty() || mail_.begin()->first > end) {
      now_ = end;
      return false;
    }
    const auto next = mail_.extract(mail_.begin());
    now_ = next.key();
    deliver(next.mapped());
  }
  return true;
}

void ReplayModel::run_for(Duration time) {
  run_until([] { return false; }, time);
}

void ReplayModel::post(Envelope mail) {
  if (mail.to.member == MemberId::none) mail.to.member = mail.from.member;
  if (!filter(mail)) return;
  Instant due = now_;
  if (mail.to.member != mail.from.member) {
    if (loss != 0 && random.one_in(loss)) return;
    Instant& last = arrivals_[{mail.from.member, mail.to.member, mail.bulk}];
    due = last = std::max(last, now_ + random.between(100us, random.one_in(50) ? 30ms : 1ms));
  } else if (mail.from.role == Role::blobs || mail.from.role == Role::replica) {
    due += random.between(1ms, 10ms);
  }
  mail_.emplace(due, std::move(mail));
}

void ReplayModel::apply(const Address& self, std::vector<Effect>& effects) {
  for (Effect& effect : effects) {
    if (auto* send = std::get_if<effect::Send>(&effect)) {
      post(std::move(send->envelope));
    } else if (auto* timer = std::get_if<effect::Timer>(&effect)) {
      mail_.emplace(now_ + timer->delay, Envelope{self, self, 0, timer->payload});
    } else if (auto* spawn = std::get_if<effect::Spawn>(&effect)) {
      actors_[spawn->child.on(self.member)] = std::make_unique<PlayedRank>(book);
      post({self, spawn->child, 0, spawn->first});
    }
  }
}

void ReplayModel::deliver(const Envelope& mail) {
  Context context{mail.to, now_, 0, {mail.from, mail.tag}};
  if (!serve(mail, context)) {
    const auto found = actors_.find(mail.to);
    if (found != actors_.end()) found->second->receive(mail, context);
  }
  apply(mail.to, context.effects());
}

bool ReplayModel::serve(const Envelope& mail, Context& context) {
  if (mail.to.role == Role::replica) serve_replica(mail.payload, context);
  if (mail.to.role == Role::blobs) serve_blobs(mail.payload, context);
  if (mail.to.role != Role::executor) return take_output(mail, context);
  for (std::uint32_t rank = 0; rank < spec_.ranks; ++rank) {
    if (raw(seats_[rank].lease()) != mail.from.key || !mail.payload.is<msg::WorkerResults>() ||
        over_) {
      continue;
    }
    actors_.erase(mail.from);
    seat(rank, spare(mail.from.member));
    tell_gang();
  }
  return true;
}

void ReplayModel::serve_replica(const Payload& request, Context& context) {
  if (const auto propose = request.as<msg::Propose>()) {
    auto change = Payload{propose->kind, propose->body}.as<msg::ChangeGang>();
    if (!change) return;
    if (change->term == term_ && change->record.front().version == record.version + 1 && !over_) {
      record = std::move(change->record.front());
      results = std::move(change->results);
      over_ = !results.empty();
    }
  } else if (request.as<msg::Read>().value_or(msg::Read{}).kind != kind_of<msg::GangQuery>) {
    return;
  }
  context.reply(msg::GangState{.record = {record}, .over = over_});
}

void ReplayModel::serve_blobs(const Payload& request, Context& context) {
  const MemberId self = context.self().member;
  if (const auto adopt = request.as<msg::BlobAdopt>()) {
    context.reply(msg::BlobHere{.hash = adopt->path});
  } else if (const auto secure = request.as<msg::BlobSecure>()) {
    std::vector<MemberId>& holders = holders_[secure->hash] = {self};
    if (!copies_fail) holders.push_back(spare(self));
    context.reply(msg::BlobSecured{.hash = secure->hash, .holders = holders});
  } else if (const auto fetch = request.as<msg::BlobFetch>()) {
    std::vector<MemberId>& holders = holders_.at(fetch->hash);
    if (std::none_of(holders.begin(), holders.end(), [&](MemberId id) { return alive_.at(id); })) {
      return context.reply(msg::Failure{.message = "no reachable member has blob"});
    }
    holders.push_back(self);
    context.reply(msg::BlobHere{.hash = fetch->hash, .path = fetch->hash});
  }
}

/// It takes a zombie's lines too, since even those must be ones that every replay repeats.
bool ReplayModel::take_output(const Envelope& mail, Context& context) {
  const auto lines = mail.payload.as<msg::RankOutput>();
  if (!lines) return false;
  context.reply(msg::RankOutputKept{.incarnation = lines->incarnation, .serial = lines->serial});
  if (lines->launch != record.launch || !record.running) return true;
  std::string& text = output[lines->rank];
  for (const msg::PrintedBytes& part : lines->lines) {
    if (std::exchange(printed_in_[lines->rank], lines->launch) != lines->launch) {
      text.resize(part.offset);
    }
    REQUIRE(part.offset <= text.size());
    const std::string_view told = as_text(part.bytes);
    const std::size_t known = std::min(told.size(), text.size() - part.offset);
    REQUIRE(text.substr(part.offset, known) == std::string{told.substr(0, known)});
    text += told.substr(known);
  }
  return true;
}

void ReplayModel::check_success() {
  REQUIRE(run_to_end());
  REQUIRE(failure() == std::string{});
  CHECK(book.is_erratic == has_said("not deterministic"));
  const auto view_of = [&](int rank) -> const PlayedView& {
    return book.finished.at(record.ranks[static_cast<std::size_t>(rank)].incarnation);
  };
  for (int rank = 0; std::cmp_less(rank, spec_.ranks); ++rank) {
    for (const auto& [lane, digest] : view_of(rank).received) {
      REQUIRE(digest == view_of(lane.first).sent.at({rank, lane.second}));
    }
    if (record.launch == 1) CHECK(output[static_cast<std::size_t>(rank)] == view_of(rank).printed);
  }
}

void ReplayModel::add_member() {
  const MemberId member{alive_.size() + 1};
  alive_[member] = true;
  restart_logger(member);
}

void ReplayModel::restart_logger(MemberId member) {
  const Address logger = remote(member, Role::logger);
  actors_[logger] = std::make_unique<EventLogger>();
  deliver({logger, logger, 0, msg::LoggerStart{.session = ++serial_}});
}

MemberId ReplayModel::spare(MemberId other) const {
  std::pair<std::ptrdiff_t, MemberId> best{seats_.size() + 1, MemberId::none};
  for (const auto& [id, alive] : alive_) {
    const auto is_here = [member = id](const msg::GangSeat& one) { return one.member() == member; };
    if (!alive || id == other) continue;
    best = std::min(best, {std::count_if(seats_.begin(), seats_.end(), is_here), id});
  }
  return best.second;
}

void ReplayModel::seat(std::uint32_t rank, MemberId member) {
  const LeaseId lease{++serial_};
  seats_[rank] = {lease, member, false};
  const Address actor = rank_at(member, lease);
  const Address executor = remote(member, Role::executor);
  actors_[actor] = std::make_unique<RankActor>();
  post({executor, actor, 0,
        msg::WorkerStart{.job = job, .spec = encode(spec_).copy(), .leader = leader}});
  post({executor, actor, 0, msg::WorkerAssign{.range = only(rank)}});
}

void ReplayModel::tell_gang() {
  const Address dispatcher = remote(leader, Role::dispatcher);
  post({dispatcher, gang(), 0,
        msg::GangSeats{.term = term_,
                       .spec = encode(spec_).copy(),
                       .seats = seats_,
                       .complete = true,
                       .over = over_}});
  msg::FleetView fleet;
  for (const auto& [id, alive] : alive_) {
    fleet.members.push_back({.record = {{.id = id, .name = fmt::format("m{}", raw(id))}},
                             .presence = alive ? msg::Presence::alive : msg::Presence::lost});
  }
  post({dispatcher, gang(), 0, fleet});
}

void ReplayModel::kill(MemberId member) {
  std::erase_if(actors_, [&](const auto& entry) { return entry.first.member == member; });
  make_zombie(member);
}

void ReplayModel::make_zombie(MemberId member) {
  alive_.at(member) = false;
  add_member();
  for (std::uint32_t rank = 0; rank < spec_.ranks; ++rank) {
    if (member_of(rank) == member) seat(rank, spare(member));
  }
  tell_gang();
}

void ReplayModel::crash_worker(std::uint32_t rank) {
  const Address worker = remote(member_of(rank), Role::worker, raw(seats_[rank].lease()));
  const auto found = actors_.find(worker);
  if (found == actors_.end()) return;
  Context context{worker, now_, 0};
  dynamic_cast<PlayedRank&>(*found->second).crash(context);
  apply(worker, context.effects());
}

void ReplayModel::evict(std::uint32_t rank) {
  const msg::GangSeat seat = seats_[rank] = {seats_[rank].lease(), member_of(rank), true};
  tell_gang();
  post({remote(seat.member(), Role::executor), rank_at(seat.member(), seat.lease()), 0,
        msg::WorkerAbort{}});
}

void ReplayModel::change_leader() {
  std::erase_if(mail_, [&](const auto& entry) { return entry.second.to.member == leader; });
  term_ = next(term_);
  actors_[gang()] = std::make_unique<Gang>();
  tell_gang();
}

void ReplayModel::cancel() {
  over_ = true;
  for (std::uint32_t rank = 0; rank < spec_.ranks; ++rank) evict(rank);
}

std::vector<std::uint32_t> ReplayModel::starts() const {
  std::vector<std::uint32_t> counts;
  counts.reserve(record.ranks.size());
  for (const msg::RankRecord& rank : record.ranks) counts.push_back(rank.starts);
  return counts;
}

bool ReplayModel::has_said(std::string_view words) const {
  return std::any_of(record.events.begin(), record.events.end(), [&](const msg::GangEvent& event) {
    return event.text.find(words) != std::string::npos;
  });
}

std::string ReplayModel::failure() const {
  const auto has_failed = [](const msg::Run& run) {
    return !run.notes.empty() && run.notes.front().failed;
  };
  return std::any_of(results.begin(), results.end(), has_failed) ? record.why : "";
}

}  // namespace mesh::test
