// Answers a process's PMI requests in turn, and says when its use of PMI fails the rank.
#include "gangs/pmi_port.hpp"

#include <utility>

namespace mesh {
namespace {

using Verb = PmiRequest::Verb;

const std::string no_such_key = "cmd=get_result rc=-1 msg=key_not_found\n";

std::string value_line(std::string_view value) {
  return fmt::format("cmd=get_result rc=0 msg=success value={}\n", value);
}

/// Without the key MPICH compares the ranks' host names. An empty value would stop it.
std::string mapping_line(const RankSeat& seat) {
  std::vector<MemberId> members;
  members.reserve(seat.orders.places.size());
  for (const msg::RankPlace& place : seat.orders.places) members.push_back(place.member());
  const auto mapping = pmi_process_mapping(members);
  return mapping ? value_line(*mapping) : no_such_key;
}

msg::RankFail abort_failure(const PmiRequest& request) {
  const auto code = static_cast<std::uint8_t>(request.exit_code);
  return {.value = code == 0 ? 1 : code,
          .why = fmt::format("MPI aborted with code {}{}{}", request.exit_code,
                             request.value.empty() ? "" : ": ", request.value)};
}

}  // namespace

void PmiPort::begin(const RankSeat& seat, Context& context) {
  PmiHub hub = std::move(hub_);
  *this = {};
  hub_ = std::move(hub);
  phase_ = Phase::outside;
  if (seat.rank == 0) hub_.begin(seat, context);
}

bool PmiPort::receive(const RankSeat& seat, const Payload& payload, Context& context) {
  if (const auto tick = payload.as<msg::Tick>()) return on_tick(seat, tick->serial, context);
  if (const auto sent = payload.as<msg::RankPmi>()) {
    on(seat, *sent, context);
    return true;
  }
  const auto to_hub = [&](auto&& message) {
    if (seat.rank != 0) return;
    hub_.on(seat, context.sender(), std::forward<decltype(message)>(message), context);
  };
  const auto from_hub = [&](const auto& message) {
    if (is_from_launch(seat, context.sender(), message.launch, 0)) on(seat, message, context);
  };
  return dispatch<msg::PmiArrive, msg::PmiFind, msg::PmiLeft>(payload, to_hub) ||
         dispatch<msg::PmiRelease, msg::PmiFound, msg::PmiBroken, msg::PmiMissed>(payload,
                                                                                  from_hub);
}

void PmiPort::judge(msg::Run& result) {
  const Phase before = std::exchange(phase_, Phase::ended);
  wait_ = Wait::none;
  if (!result.notes.empty() && result.notes.front().failed) return;
  if (before == Phase::outside) {
    phase_ = Phase::left;
    return;
  }
  if (before == Phase::initialized) {
    failure_ = {.value = 1, .why = "it exited without calling MPI_Finalize"};
  } else if (before != Phase::failed) {
    return;
  }
  result.values = {failure_.value};
  if (result.notes.empty()) result.notes = {{.position = result.range.first()}};
  result.notes.front().failed = true;
  result.notes.front().why = failure_.why;
}

void PmiPort::end() {
  if (phase_ != Phase::left) phase_ = Phase::ended;
  wait_ = Wait::none;
}

void PmiPort::on(const RankSeat& seat, const msg::RankPmi& sent, Context& context) {
  if (!is_serving()) return;
  unread_ += as_text(sent.bytes);
  serve(seat, {}, context);
}

void PmiPort::on(const RankSeat& seat, const msg::PmiRelease& release, Context& context) {
  if (wait_ != Wait::barrier || release.barrier != passed_ + 1) return;
  ++passed_;
  wait_ = Wait::none;
  puts_.clear();
  put_bytes_ = 0;
  if (!release.whole) forget();
  learn(release.puts);
  serve(seat, "cmd=barrier_out\n", context);
}

void PmiPort::on(const RankSeat& seat, const msg::PmiFound& found, Context& context) {
  if (wait_ != Wait::value || found.barrier != passed_ || found.key != wanted_) return;
  wait_ = Wait::none;
  learn(found.pairs);
  serve(seat, found.pairs.empty() ? no_such_key : value_line(found.pairs.front().value), context);
}

void PmiPort::on(const RankSeat& seat, const msg::PmiBroken& broken, Context& context) {
  if (wait_ == Wait::barrier) fail(seat, {.value = 1, .why = broken.why}, context);
}

void PmiPort::on(const RankSeat& seat, const msg::PmiMissed& missed, Context& context) const {
  if (phase_ != Phase::left) return;
  context.reply(msg::PmiLeft{.launch = missed.launch, .rank = seat.rank, .barrier = passed_});
}

bool PmiPort::on_tick(const RankSeat& seat, std::uint64_t serial, Context& context) {
  if (serial == PmiRepeats::hub_serial) {
    hub_.on_tick(seat, context);
    return true;
  }
  if (serial != PmiRepeats::port_serial) return false;
  if (repeats_.on_tick(serial, wait_ != Wait::none, context)) ask_hub(seat, context);
  return true;
}

void PmiPort::serve(const RankSeat& seat, std::string answers, Context& context) {
  std::size_t start = 0;
  while (is_serving() && wait_ == Wait::none) {
    const std::size_t end = unread_.find('\n', start);
    if (end == std::string::npos || end - start > PmiLimits::line_bytes) break;
    auto request = parse_pmi_request(std::string_view{unread_}.substr(start, end - start));
    start = end + 1;
    if (request) {
      answers += answer(seat, std::move(*request), context);
    } else {
      fail(seat, {.value = 1, .why = request.error().message}, context);
    }
  }
  unread_.erase(0, start);
  if (is_serving() && unread_.size() > PmiLimits::line_bytes) {
    const std::string why = fmt::format(
        "it wrote over {} bytes to PMI_FD without waiting for an answer", PmiLimits::line_bytes);
    fail(seat, {.value = 1, .why = why}, context);
  }
  if (answers.empty()) return;
  context.send(seat.worker(), msg::RankPmi{.bytes = to_bytes(as_bytes(answers))});
}

std::string PmiPort::answer(const RankSeat& seat, PmiRequest request, Context& context) {
  if (phase_ == Phase::outside && request.verb != Verb::init && request.verb != Verb::abort) {
    fail(seat, {.value = 1, .why = "it made a PMI request before init, or after finalize"},
         context);
    return {};
  }
  switch (request.verb) {
    case Verb::init:
      phase_ = Phase::initialized;
      return "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n";
    case Verb::get_maxes:
      return fmt::format("cmd=maxes kvsname_max={} keylen_max={} vallen_max={}\n",
                         PmiLimits::name_bytes, PmiLimits::key_bytes, PmiLimits::value_bytes);
    case Verb::get_appnum:
      return "cmd=appnum appnum=0\n";
    case Verb::get_my_kvsname:
      return fmt::format("cmd=my_kvsname kvsname=mesh_{}_{}\n", raw(seat.job), seat.launch);
    case Verb::get_universe_size:
      return fmt::format("cmd=universe_size size={}\n", seat.spec.ranks);
    case Verb::put:
      return put(seat, std::move(request), context);
    case Verb::get:
      return get(seat, request.key, context);
    case Verb::barrier_in:
      await(seat, Wait::barrier, context);
      return {};
    case Verb::abort:
      fail(seat, abort_failure(request), context);
      return {};
    case Verb::finalize:
      phase_ = Phase::outside;
      return "cmd=finalize_ack\n";
  }
  return {};
}

std::string PmiPort::put(const RankSeat& seat, PmiRequest request, Context& context) {
  put_bytes_ += pmi_bytes(request.key, request.value);
  if (put_bytes_ > PmiLimits::put_bytes) {
    const std::string why = fmt::format(
        "it put more than the limit of {} KiB into PMI's key-value space between two barriers",
        PmiLimits::put_bytes >> 10U);
    fail(seat, {.value = 1, .why = why}, context);
    return {};
  }
  puts_[request.key] = std::move(request.value);
  return "cmd=put_result rc=0 msg=success\n";
}

std::string PmiPort::get(const RankSeat& seat, const std::string& key, Context& context) {
  if (key == "PMI_process_mapping") return mapping_line(seat);
  if (const auto own = puts_.find(key); own != puts_.end()) return value_line(own->second);
  if (const auto known = known_.find(key); known != known_.end()) return value_line(known->second);
  if (knows_all_) return no_such_key;
  wanted_ = key;
  await(seat, Wait::value, context);
  return {};
}

void PmiPort::await(const RankSeat& seat, Wait wait, Context& context) {
  wait_ = wait;
  repeats_.start(PmiRepeats::port_serial, context);
  ask_hub(seat, context);
}

void PmiPort::ask_hub(const RankSeat& seat, Context& context) const {
  const auto hub = seat.peer(0);
  if (!hub) return;
  if (wait_ == Wait::value) {
    context.send(
        *hub,
        msg::PmiFind{.launch = seat.launch, .rank = seat.rank, .barrier = passed_, .key = wanted_});
    return;
  }
  msg::PmiArrive arrive{.launch = seat.launch, .rank = seat.rank, .barrier = passed_ + 1};
  for (const auto& [key, value] : puts_) arrive.puts.push_back({.key = key, .value = value});
  context.send(*hub, arrive);
}

void PmiPort::learn(const std::vector<msg::PmiPair>& pairs) {
  if (known_bytes_ + pmi_bytes(pairs) > PmiLimits::kept_bytes) forget();
  known_bytes_ += pmi_bytes(pairs);
  for (const msg::PmiPair& pair : pairs) known_[pair.key] = pair.value;
}

void PmiPort::forget() {
  known_.clear();
  known_bytes_ = 0;
  knows_all_ = false;
}

void PmiPort::fail(const RankSeat& seat, msg::RankFail failure, Context& context) {
  phase_ = Phase::failed;
  wait_ = Wait::none;
  failure_ = std::move(failure);
  context.send(seat.worker(), failure_);
}

}  // namespace mesh
