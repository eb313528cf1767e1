// Turns a gang's replicated record into fields.
#include "commands/gang_view.hpp"

#include "exec/gang_spec.hpp"
#include "schema/gang_book.hpp"
#include "show/local_time.hpp"

namespace mesh::cli {
namespace {

Record settings_of(const msg::JobSpec& spec) {
  const double period_s = static_cast<double>(spec.checkpoint_every_ms) / 1e3;
  return {{"ranks_per_member", unless_zero(spec.ranks_per_member)},
          {"replays", replays(spec),
           spec.programs.empty() ? std::optional<std::string>{""} : std::nullopt},
          {"checkpoint_every_s", period_s == 0 ? Value{} : Value{period_s}},
          {"message_log_bytes", unless_zero(spec.message_log_bytes)}};
}

Field last_checkpoint(const msg::GangRecord& gang) {
  if (gang.checkpoints == 0) return {"last_checkpoint", {}};
  const std::string& name = gang.checkpoint_name;
  return {"last_checkpoint", name,
          (name.empty() ? "" : name + ", ") + local_time(gang.checkpoint_ms, true)};
}

Value name_of(MemberId member, const Fleet& fleet) {
  return member == MemberId::none ? Value{} : Value{fleet.name_of(member)};
}

Records ranks_of(const msg::GangRecord& gang, const Fleet& fleet) {
  Records ranks;
  for (const msg::RankRecord& rank : gang.ranks) {
    const msg::RankCheckpoint* saved = rank.checkpoint.empty() ? nullptr : &rank.checkpoint.front();
    ranks.push_back({{"rank", std::uint64_t{ranks.size()}},
                     {"member", name_of(rank.member, fleet)},
                     {"starts", std::uint64_t{rank.starts}},
                     {"crashes", std::uint64_t{rank.crashes}},
                     {"saved_bytes", saved == nullptr ? Value{} : Value{saved->bytes}},
                     {"checkpoint", saved == nullptr ? Value{} : Value{saved->hash},
                      saved == nullptr ? "" : saved->hash.substr(0, 12)},
                     {"logger", name_of(rank.filled_log.member(), fleet)}});
  }
  return ranks;
}

Records events_of(const msg::GangRecord& gang) {
  Records events;
  for (const msg::GangEvent& event : gang.events) {
    const double seconds = static_cast<double>(event.wall_ms) / 1e3;
    events.push_back({{"time", seconds, local_time(event.wall_ms, true)}, {"text", event.text}});
  }
  return events;
}

}  // namespace

Result<Record> gang_record(Client& client, const Job& job, const Fleet& fleet) {
  auto state = client.ask<msg::GangState>(msg::GangQuery{.job = job.id});
  if (!state) return state.error();
  const msg::GangRecord gang = state->record.empty() ? msg::GangRecord{} : state->record.front();
  Record record = settings_of(job.spec);
  record.insert(record.end(), {{"launches", std::uint64_t{gang.launch}},
                               {"crashes", std::uint64_t{gang.crashes}},
                               {"checkpoints", gang.checkpoints},
                               last_checkpoint(gang),
                               {"last_checkpoint_ms", unless_zero(gang.checkpoint_ms), ""},
                               {"gang", ranks_of(gang, fleet)},
                               {"events", events_of(gang)}});
  return record;
}

}  // namespace mesh::cli
