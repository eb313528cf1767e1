// Gathers the ranks at each barrier, and hands out what they have put, a page at a time.
#include "gangs/pmi_hub.hpp"

#include <utility>

namespace mesh {

bool is_from_launch(const RankSeat& seat, const Address& sender, std::uint32_t launch,
                    std::uint32_t rank) {
  return launch == seat.launch && seat.peer(rank) == sender;
}

void PmiHub::begin(const RankSeat& seat, Context& context) {
  auto early = std::move(early_);
  *this = {};
  launch_ = seat.launch;
  for (auto& [sender, arrive] : early) on(seat, sender, std::move(arrive), context);
}

void PmiHub::on(const RankSeat& seat, const Address& sender, msg::PmiArrive arrive,
                Context& context) {
  if (arrive.launch > launch_) return keep_early(sender, std::move(arrive));
  if (!is_from_launch(seat, sender, arrive.launch, arrive.rank)) return;
  if (arrive.barrier == passed_) return context.send(sender, release_);
  if (!broken_.empty()) {
    return context.send(sender, msg::PmiBroken{.launch = launch_, .why = broken_});
  }
  if (arrive.barrier != passed_ + 1 || waiting_.contains(arrive.rank)) return;

  waiting_bytes_ += pmi_bytes(arrive.puts);
  waiting_[arrive.rank] = std::move(arrive.puts);
  if (space_bytes_ + waiting_bytes_ > PmiLimits::space_bytes) {
    give_up(seat,
            fmt::format("the ranks have put more than the limit of {} MiB into PMI's key-value "
                        "space; send large data as messages",
                        PmiLimits::space_bytes >> 20U),
            context);
  } else if (waiting_.size() == seat.spec.ranks) {
    release(seat, context);
  } else if (waiting_.size() == 1) {
    repeats_.start(PmiRepeats::hub_serial, context);
  }
}

void PmiHub::on(const RankSeat& seat, const Address& sender, const msg::PmiFind& find,
                Context& context) {
  if (!is_from_launch(seat, sender, find.launch, find.rank) || find.barrier != passed_) return;
  msg::PmiFound found{.launch = launch_, .barrier = passed_, .key = find.key};
  const auto place = places_.find(find.key);
  std::size_t bytes = 0;
  for (std::uint64_t next = place == places_.end() ? pairs_.size() : place->second;
       next < pairs_.size(); ++next) {
    bytes += pmi_bytes(pairs_[next].key, pairs_[next].value);
    if (bytes > PmiLimits::page_bytes) break;
    found.pairs.push_back(pairs_[next]);
  }
  context.send(sender, found);
}

void PmiHub::on(const RankSeat& seat, const Address& sender, const msg::PmiLeft& left,
                Context& context) {
  if (!is_from_launch(seat, sender, left.launch, left.rank) || waiting_.empty()) return;
  if (left.barrier > passed_) return;
  give_up(seat,
          fmt::format("it waited in a PMI barrier for rank {}, which has exited; every rank must "
                      "call MPI_Init and MPI_Finalize",
                      left.rank),
          context);
}

void PmiHub::on_tick(const RankSeat& seat, Context& context) {
  const bool waits = !waiting_.empty() && seat.orders.running;
  if (!repeats_.on_tick(PmiRepeats::hub_serial, waits, context)) return;
  const Payload missed = msg::PmiMissed{.launch = launch_};
  for (std::uint32_t rank = 0; rank < seat.spec.ranks; ++rank) {
    const auto peer = seat.peer(rank);
    if (peer && !waiting_.contains(rank)) context.send(*peer, missed);
  }
}

void PmiHub::keep_early(const Address& sender, msg::PmiArrive arrive) {
  const auto cost = [](const msg::PmiArrive& kept) { return 256 + pmi_bytes(kept.puts); };
  if (const auto kept = early_.find(sender); kept != early_.end()) {
    early_bytes_ -= cost(kept->second);
    early_.erase(kept);
  }
  if (early_bytes_ + cost(arrive) > PmiLimits::kept_bytes) return;
  early_bytes_ += cost(arrive);
  early_[sender] = std::move(arrive);
}

void PmiHub::release(const RankSeat& seat, Context& context) {
  release_ = {
      .launch = launch_, .barrier = ++passed_, .whole = waiting_bytes_ <= PmiLimits::page_bytes};
  for (auto& [rank, puts] : waiting_) {
    if (release_.whole) release_.puts.insert(release_.puts.end(), puts.begin(), puts.end());
    for (msg::PmiPair& pair : puts) store(std::move(pair));
  }
  waiting_.clear();
  waiting_bytes_ = 0;
  const Payload payload = release_;
  for (std::uint32_t rank = 0; rank < seat.spec.ranks; ++rank) {
    if (const auto peer = seat.peer(rank)) context.send(*peer, payload);
  }
}

void PmiHub::store(msg::PmiPair pair) {
  space_bytes_ += pmi_bytes(pair.key, pair.value);
  const auto [place, is_new] = places_.try_emplace(pair.key, pairs_.size());
  if (is_new) {
    pairs_.push_back(std::move(pair));
    return;
  }
  msg::PmiPair& old = pairs_[place->second];
  space_bytes_ -= pmi_bytes(old.key, old.value);
  old = std::move(pair);
}

void PmiHub::give_up(const RankSeat& seat, std::string why, Context& context) {
  broken_ = std::move(why);
  const Payload payload = msg::PmiBroken{.launch = launch_, .why = broken_};
  for (const auto& [rank, puts] : waiting_) {
    if (const auto peer = seat.peer(rank)) context.send(*peer, payload);
  }
  waiting_.clear();
}

}  // namespace mesh
