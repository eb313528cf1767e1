// Appends output, drops what comes again and what is oldest, and numbers signals.
#include "gangs/stream_book.hpp"

#include <algorithm>
#include <csignal>

#include "base/peek.hpp"
#include "base/state_walk.hpp"
#include "gangs/stream_settings.hpp"

namespace mesh {
namespace {

/// In a space apart from the output, which a replica then need not read when it starts.
msg::Key record_key(JobId job) {
  return {msg::Space::counters, raw(job), 0, 0};
}

/// Cuts off what has been taken in before, and counts the rest. False if nothing is left.
bool take_in(msg::OutputPiece& piece, msg::PrintedSoFar& so_far) {
  if (piece.launch < so_far.launch()) return false;
  if (piece.launch > so_far.launch()) so_far = {0, 0, piece.launch};
  const bool is_out = piece.stream == msg::Stream::out;
  const std::uint64_t taken = is_out ? so_far.out() : so_far.err();
  const std::uint64_t end = piece.offset + piece.bytes.size();
  if (end <= std::max(taken, piece.offset)) return false;
  if (piece.offset < taken) {
    piece.bytes.erase(piece.bytes.begin(),
                      piece.bytes.begin() + static_cast<std::ptrdiff_t>(taken - piece.offset));
    piece.offset = taken;
  }
  so_far = {is_out ? end : so_far.out(), is_out ? so_far.err() : end, piece.launch};
  return true;
}

/// The rows that end at or before this position are dropped.
std::uint64_t floor_of(const msg::StreamsRecord& record) {
  const auto before_end = [&](std::uint64_t size) {
    return record.end - std::min(record.end, size);
  };
  const std::uint64_t floor = before_end(stream_settings.kept_bytes);
  if (record.abandoned) return floor;
  const std::uint64_t most_unread =
      stream_settings.kept_bytes + record.ranks.size() * stream_settings.overshoot_bytes;
  return std::clamp(record.read, before_end(most_unread), floor);
}

}  // namespace

bool StreamBook::prepare(const Payload& message) {
  JobId job = JobId::none;
  peek_any<msg::AppendOutput, msg::SignalGang, msg::GangOutputQuery, msg::FeedGang,
           msg::StreamsQuery, msg::OutputWaitOver>(message,
                                                   [&](const auto& one) { job = one.job(); });
  const auto exited = message.as<msg::Exited>();
  return jobs_.have(exited && exited->role == Role::gang ? JobId{exited->key} : job);
}

void StreamBook::clear() {
  records_.clear();
}

bool StreamBook::restore(const msg::Row& row) {
  auto record = decode<msg::StreamsRecord>(row.value);
  if (!record || row.key != record_key(record->job)) return false;
  records_[record->job] = std::move(*record);
  return true;
}

void StreamBook::restored(Context& /*context*/) {}

std::optional<Payload> StreamBook::apply(const Payload& command, Applying& applying) {
  std::optional<Payload> answer;
  dispatch<msg::AppendOutput, msg::SignalGang>(command, [&](auto&& one) {
    jobs_.note_change(one.job, applying);
    answer = on(std::forward<decltype(one)>(one), applying);
  });
  return answer;
}

Payload StreamBook::on(msg::AppendOutput command, Applying& applying) {
  const auto found = records_.find(command.job);
  if (found == records_.end()) return msg::StreamsState{};
  msg::StreamsRecord& record = found->second;
  record.read = command.read;
  record.abandoned = command.abandoned;
  std::vector<msg::OutputPiece> fresh;
  for (msg::OutputPiece& piece : command.pieces) {
    if (!piece.event.empty() ||
        (piece.rank < record.ranks.size() && take_in(piece, record.ranks[piece.rank]))) {
      fresh.push_back(std::move(piece));
    }
  }
  if (!fresh.empty()) append(record, std::move(fresh), applying);
  applying.put(record_key(record.job), record);
  return state_of(record.job);
}

Payload StreamBook::on(const msg::SignalGang& command, Applying& applying) {
  const Job* job = jobs_.look_up(command.job);
  if (job == nullptr) return jobs_.no_such_job(command.job);
  const std::uint64_t id = raw(command.job);
  if (job->spec().ranks == 0) {
    return bad_input("job {} is not a gang; `mesh cancel {}` sends its items their signal", id, id);
  }
  if (command.signal < 1 || command.signal >= NSIG) {
    return bad_input("there is no signal {}; name one like USR1", command.signal);
  }
  const auto found = records_.find(command.job);
  if (found == records_.end() || found->second.last_incarnation == 0) {
    return failure("the ranks of job {} are not running; see `mesh job {}`", id, id);
  }
  msg::StreamsRecord& record = found->second;
  if (record.signals.size() == stream_settings.max_signals) {
    record.signals.erase(record.signals.begin());
  }
  record.signals.emplace_back(applying.index, record.last_incarnation, command.signal);
  applying.put(record_key(record.job), record);
  applying.context.send(local(Role::gang, id), state_of(record.job));
  return msg::Done{};
}

void StreamBook::on_change(const msg::ChangeGang& change, Applying& applying) {
  const msg::GangRecord& gang = change.record.front();
  msg::StreamsRecord& record = records_[gang.job];
  record.job = gang.job;
  record.ranks.resize(gang.ranks.size());
  record.last_incarnation = gang.running ? gang.last_id : 0;
  record.concluded = !change.results.empty();
  std::vector<msg::OutputPiece> events;
  for (const msg::GangEvent& event : gang.events) {
    if (event.serial <= record.last_event) continue;
    record.last_event = event.serial;
    events.push_back({.launch = gang.launch, .stream = msg::Stream::err, .event = event.text});
  }
  const bool launched = std::exchange(record.launch, gang.launch) != gang.launch;
  if (launched) record.signals.clear();
  if (launched || !events.empty()) append(record, std::move(events), applying);
  applying.put(record_key(record.job), record);
}

void StreamBook::on_end(const Job& job, Applying& applying) {
  const auto found = records_.find(job.id());
  if (found != records_.end() && std::exchange(found->second.last_incarnation, 0) != 0) {
    applying.put(record_key(job.id()), found->second);
  }
  wake(job.id(), Wait::allowed, applying.context);
}

void StreamBook::on_forget(JobId job, Applying& applying) {
  if (records_.erase(job) == 0) return;
  applying.erase(record_key(job), record_key(job));
  applying.erase(output_key(job, 0), output_key(job, UINT64_MAX));
}

void StreamBook::append(msg::StreamsRecord& record, std::vector<msg::OutputPiece> pieces,
                        Applying& applying) {
  const msg::OutputRow row{
      .first = record.end, .launch = record.launch, .pieces = std::move(pieces)};
  record.end += stream_settings.row_overhead_bytes;
  for (const msg::OutputPiece& piece : row.pieces) {
    record.end += stream_settings.piece_overhead_bytes + piece.bytes.size() + piece.event.size();
  }
  applying.put(output_key(record.job, record.end), row);
  if (const std::uint64_t floor = floor_of(record); floor > 0) {
    applying.erase(output_key(record.job, 0), output_key(record.job, floor));
  }
  wake(record.job, Wait::allowed, applying.context);
}

msg::StreamsState StreamBook::state_of(JobId job) const {
  const auto found = records_.find(job);
  if (found == records_.end()) return {};
  const msg::StreamsRecord& record = found->second;
  return {.end = record.end,
          .read = record.read,
          .abandoned = record.abandoned,
          .signals = record.signals};
}

bool StreamBook::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

}  // namespace mesh
