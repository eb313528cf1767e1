// Applies changes to gangs' records, and follows their jobs.
#include "gangs/gang_book.hpp"

#include "base/peek.hpp"
#include "gangs/gang_plan.hpp"

namespace mesh {
namespace {

msg::Key row_of(JobId job) {
  return {msg::Space::gangs, raw(job), 0, 0};
}

Namer namer_of(JobId job) {
  return {msg::NamerSort::gang, raw(job)};
}

/// By hash.
std::map<std::string, BlobBook::Claim> claims_of(const msg::GangRecord& record) {
  std::map<std::string, BlobBook::Claim> claims;
  for (const msg::RankRecord& rank : record.ranks) {
    for (const auto* list : {&rank.checkpoint, &rank.marks, &rank.coordinated}) {
      for (const msg::RankCheckpoint& one : *list) {
        claims[one.hash] = {.hash = one.hash, .holders = one.holders};
      }
    }
  }
  return claims;
}

}  // namespace

bool GangBook::restore(const msg::Row& row) {
  auto record = decode<msg::GangRecord>(row.value);
  if (!record) return false;
  const JobId job{row.key.a()};
  // Any command that ends the job may release its checkpoints.
  blobs_.require(namer_of(job));
  records_[job] = std::move(*record);
  return true;
}

bool GangBook::prepare(const Payload& message) {
  bool ready = true;
  peek_any<msg::GangQuery>(message, [&](const auto& query) { ready = jobs_.have(query.job()); });
  peek_any<msg::ChangeGang>(message, [&](const wire::ChangeGang& change) {
    const auto* records = change.record();
    if (records == nullptr || records->size() != 1) return;
    const JobId job = records->Get(0)->job();
    ready = jobs_.have(job);
    ready = blobs_.have(namer_of(job)) && ready;
    ready = blobs_.have({msg::NamerSort::job, raw(job)}, message) && ready;
  });
  return ready;
}

std::optional<Payload> GangBook::apply(const Payload& command, Applying& applying) {
  auto change = command.as<msg::ChangeGang>();
  if (!change) return std::nullopt;
  if (change->record.size() != 1) return Payload{bad_input("a change of a gang takes one record")};
  const JobId id = change->record.front().job;
  if (change->term == applying.term && follows(change->record.front())) {
    streams_.on_change(*change, applying);
    put(std::move(change->record.front()), applying);
    if (!change->results.empty()) jobs_.conclude_gang(id, std::move(change->results), applying);
  }
  return state_of(id);
}

bool GangBook::follows(const msg::GangRecord& next) const {
  const Job* job = jobs_.look_up(next.job);
  const msg::GangRecord* last = find(next.job);
  return job != nullptr && !job->over() && job->record().opening == next.opening &&
         next.version == (last == nullptr ? 0 : last->version) + 1;
}

/// The holders that a checkpoint first had are said once, since the curator may have changed them.
void GangBook::put(msg::GangRecord record, Applying& applying) {
  msg::GangRecord& kept = records_[record.job];
  auto before = claims_of(kept);
  for (const auto& [hash, claim] : claims_of(record)) {
    if (before.erase(hash) == 0) blobs_.name(namer_of(record.job), claim, applying);
  }
  for (const auto& [hash, claim] : before) blobs_.release(namer_of(record.job), hash, applying);
  applying.put(row_of(record.job), record);
  kept = std::move(record);
}

/// A gang that is not done keeps its checkpoint, for a retry.
void GangBook::on_end(const Job& job, Applying& applying) {
  const msg::GangRecord* last = find(job.id());
  if (last == nullptr) return;
  msg::GangRecord record = *last;
  stand_down(record);
  if (job.record().state == msg::JobState::done) drop_checkpoints(record);
  if (record == *last) return;
  ++record.version;
  put(std::move(record), applying);
}

void GangBook::on_forget(JobId job, Applying& applying) {
  if (records_.erase(job) == 0) return;
  blobs_.name_only(namer_of(job), {}, applying);
  applying.erase(row_of(job), row_of(job));
}

bool GangBook::handle(const Payload& message, const Asker& asker, bool /*leading*/,
                      Context& context) {
  const auto query = message.as<msg::GangQuery>();
  if (query) context.answer(asker, state_of(query->job));
  return query.has_value();
}

const msg::GangRecord* GangBook::find(JobId job) const {
  const auto found = records_.find(job);
  return found == records_.end() ? nullptr : &found->second;
}

Payload GangBook::state_of(JobId id) const {
  const Job* job = jobs_.look_up(id);
  if (job == nullptr) return jobs_.no_such_job(id);
  msg::GangState state{.over = job->over(), .user = job->user()};
  if (const msg::GangRecord* record = find(id)) state.record = {*record};
  return state;
}

}  // namespace mesh
