// Looks at the ranks' workers, and at the records that are committed.
#include "checkers/gang_lives.hpp"

#include <algorithm>

#include "world/gang_worker.hpp"

namespace mesh::sim {
namespace {

bool is_program(const RankPast& past) {
  return !past.sent.empty();
}

}  // namespace

GangLives::GangLives(World& world) : world_(world) {
  world.watch(*this);
  for (const char* probe :
       {"a gang launched again from a checkpoint", "a rank started again alone",
        "a rank started again alone, from a checkpoint", "a rank's log replaced",
        "a gang that lost too much to replay", "a program back at its coordinated checkpoint",
        "a gang evicted", "a rank's failure put down to a loss"}) {
    counts_[probe] = 0;
  }
}

void GangLives::expect(bool holds, const RankPast& past, std::string_view what) {
  if (holds) return;
  world_.fail(fmt::format("rank {} of job {}, in its incarnation {}, {}", past.begin.rank,
                          raw(past.job), past.begin.incarnation, what));
}

void GangLives::on_step(const Step& step) {
  if (step.self.role == Role::replica) {
    step.each_sent<msg::GangState>([&](const Address&, const msg::GangState& state) {
      for (const msg::GangRecord& record : state.record) take_record(record);
    });
  }
  if (step.self.role != Role::worker || !GangWorker::serves(step.self)) return;
  const RankPast& past = dynamic_cast<const GangWorker&>(step.actor).past();
  if (past.job == JobId::none) return;
  Lives& gang = gangs_[past.job];
  const bool begins = step.mail.payload.is<msg::WorkerAssign>();
  if (begins) check_start(gang, past);
  // A program's past matters only at its ends, and is long.
  if (begins || past.finished || !is_program(past)) gang.pasts[past.begin.incarnation] = past;
}

void GangLives::take_record(const msg::GangRecord& record) {
  Lives& gang = gangs_[record.job];
  const msg::GangRecord& last = gang.record;
  if (record.version <= last.version) return;
  const auto is_lapse = [](const msg::GangEvent& event) {
    return event.text.find("cannot go on") != std::string::npos;
  };
  for (const msg::GangEvent& event : record.events) {
    if (!last.events.empty() && event.serial <= last.events.back().serial) continue;
    // Programs here are deterministic, so this tells of a message that left too early.
    if (event.text.find("not deterministic") != std::string::npos) {
      world_.fail(fmt::format("job {} has an orphan: {}", raw(record.job), event.text));
    }
    if (is_lapse(event)) gang.lapsed.insert(record.launch);
    reach("a gang that lost too much to replay", is_lapse(event));
    reach("a gang evicted", event.text.find("had to leave") != std::string::npos);
  }
  reach("a rank's failure put down to a loss",
        last.setback == msg::GangSetback::failure && record.crashes > last.crashes);
  for (std::size_t rank = 0; rank < last.ranks.size(); ++rank) {
    const msg::RankRecord& before = last.ranks[rank];
    const msg::RankRecord& now = record.ranks.at(rank);
    reach("a rank's log replaced", before.log.id() != 0 && now.log.id() > before.log.id() &&
                                       now.incarnation == before.incarnation);
  }
  gang.record = record;
}

void GangLives::check_start(const Lives& gang, const RankPast& past) {
  expect(!gang.pasts.contains(past.begin.incarnation), past, "has begun twice");
  bool is_first_in_launch = true;
  for (const auto& [incarnation, other] : gang.pasts) {
    if (other.begin.launch != past.begin.launch) continue;
    if (other.begin.rank == past.begin.rank) is_first_in_launch = false;
    expect(other.begin.master_address == past.begin.master_address &&
               other.begin.master_port == past.begin.master_port,
           past, "is to meet its peers at another place than they are");
    expect(is_program(past) ||
               (other.first_round == past.first_round && other.saved_in == past.saved_in),
           past, "starts from another checkpoint than its peers");
  }
  const bool restores = past.saved_in != 0;
  if (is_program(past)) {
    reach("a rank started again alone", !is_first_in_launch);
    reach("a rank started again alone, from a checkpoint", !is_first_in_launch && restores);
    reach("a program back at its coordinated checkpoint", is_first_in_launch && restores);
    return;
  }
  expect(is_first_in_launch, past, "starts again while its peers go on");
  reach("a gang launched again from a checkpoint", restores);
  check_folder(gang, past);
}

/// A command starts from what all ranks have marked, and not from before what all were told is
/// safe.
void GangLives::check_folder(const Lives& gang, const RankPast& past) {
  std::uint64_t marked_it = 0;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> confirmations;
  for (const auto& [incarnation, other] : gang.pasts) {
    if (other.begin.launch == past.saved_in) {
      marked_it += static_cast<std::uint64_t>(
          std::count(other.marked.begin(), other.marked.end(), past.first_round));
    }
    const bool still_holds = gang.lapsed.lower_bound(other.begin.launch) == gang.lapsed.end();
    if (other.begin.launch >= past.begin.launch || !still_holds) continue;
    for (const std::uint64_t round : other.confirmed) ++confirmations[{other.begin.launch, round}];
  }
  const std::uint64_t markers = past.shares_folder ? 1 : past.begin.ranks;
  expect(past.saved_in == 0 || marked_it == markers, past, "starts from a partial checkpoint");
  for (const auto& [mark, count] : confirmations) {
    expect(count < markers || past.first_round >= mark.second, past,
           "starts from before a checkpoint that every rank had been told was safe");
  }
}

const RankPast& GangLives::life(JobId job, std::uint64_t incarnation) const {
  return gangs_.at(job).pasts.at(incarnation);
}

void GangLives::check_ending(JobId job, const std::vector<std::uint64_t>& incarnations) {
  for (std::size_t rank = 0; rank < incarnations.size(); ++rank) {
    const RankPast& past = life(job, incarnations[rank]);
    expect(past.finished && past.begin.rank == rank, past, "has a result that it never gave");
    expect(past.begin.launch == life(job, incarnations[0]).begin.launch, past,
           "has a result from another launch than its peers");
    for (std::size_t place = 0; place < past.received.size(); ++place) {
      const RankPast& sender = life(job, incarnations.at(place / 2));
      expect(past.received[place] == sender.sent.at(2 * rank + place % 2), past,
             fmt::format("is an orphan: it has messages that rank {} has not sent", place / 2));
    }
  }
}

}  // namespace mesh::sim
