// Recognises rare paths by the mail that they cause.
#include "checkers/probes.hpp"

#include <algorithm>

#include "consensus/replica.hpp"
#include "jobs/dispatcher.hpp"
#include "jobs/lease.hpp"
#include "schema/blobs.hpp"
#include "schema/feeding.hpp"
#include "schema/inputs.hpp"
#include "schema/parcels.hpp"

namespace mesh::sim {
namespace {

constexpr std::array<std::string_view, 36> probe_names{
    "a steal",
    "a steal during an election",
    "a thief lost during its steal",
    "a steal by a card",
    "a lease adopted",
    "a lease on a card adopted",
    "a variant unsupported",
    "a card set aside",
    "a lease expired",
    "a lease lost with its holder",
    "a lease refused",
    "a lease recalled",
    "a lease that the leader had given up",
    "a grant of an old term",
    "a running item stopped",
    "a worker lost",
    "a duplicate result",
    "a report sent twice",
    "a request repeated",
    "a stale read",
    "a log truncated",
    "a snapshot",
    "a snapshot during a voter change",
    "a dormant job recalled",
    "a command that waited for a dormant job",
    "a command that waited for a blob's row",
    "a hand-over",
    "a voter replaced",
    "a vote refused",
    "a write stalled by a full disk",
    "a blob that could not be had",
    "an input of several chunks",
    "an input that was out of reach",
    "an add repeated",
    "a part that reached a --worker member",
    "a warm worker sent away",
};

}  // namespace

Probes::Probes(World& world, const Consensus& consensus) : consensus_(consensus) {
  for (const std::string_view name : probe_names) counts_[name] = 0;
  world.watch(*this);
}

void Probes::reach(std::string_view probe, bool reached) {
  if (reached) ++counts_.at(probe);
}

void Probes::on_step(const Step& step) {
  if (step.self.role == Role::replica) watch_replica(step);
  if (step.self.role == Role::dispatcher) watch_dispatcher(step);
  if (step.self.role == Role::executor) watch_executor(step);
  if (step.self.role == Role::worker && step.mail.from.role == Role::courier) {
    const auto chunk = step.mail.payload.as<msg::ParcelChunk>();
    reach("an input of several chunks", chunk && chunk->offset > 0);
    reach("a part that reached a --worker member",
          step.host.record.worker && step.mail.payload.is<msg::PartHere>());
    reach("an input that was out of reach", step.mail.payload.is<msg::Failure>());
  }
  if (step.self.role != Role::gateway) return;
  const auto answer = step.mail.payload.as<msg::Answer>();
  if (!answer) return;
  reach("a stale read", answer->stale);
  if (const auto views = Payload{answer->kind, answer->body}.as<msg::JobViews>()) {
    reach("a duplicate result", !views->jobs.empty() && views->jobs.front().dupes > 0);
  }
}

void Probes::watch_replica(const Step& step) {
  const Raft* raft = dynamic_cast<const Replica&>(step.actor).raft();
  if (raft == nullptr) return;
  const RaftLog& log = raft->log();
  const Payload& mail = step.mail.payload;
  const Position end = std::exchange(log_ends_[step.host.id()], {log.last(), log.term(log.last())});
  reach("a log truncated",
        mail.is<msg::RaftAppend>() && end.index > log.base().index && !log.contains(end));
  reach("a hand-over", mail.is<msg::RaftTakeOver>());
  reach("a write stalled by a full disk", mail.is<msg::PersistStalled>());
  step.each_sent<msg::ReadSpan>([&](const Address&, const msg::ReadSpan& read) {
    const bool recalls =
        read.first.space() == msg::Space::job_specs && !read.strict && !read.further.empty();
    reach("a dormant job recalled", recalls);
    reach("a command that waited for a dormant job", recalls && raft->applied() < raft->commit());
    reach("a command that waited for a blob's row", read.first.space() == msg::Space::blobs &&
                                                        read.first == read.last &&
                                                        raft->applied() < raft->commit());
  });
  if (const auto voted = mail.as<msg::RaftVoted>()) {
    reach("a vote refused", !voted->pre && !voted->granted);
  }
  if (const auto chunk = mail.as<msg::SnapshotChunk>()) {
    reach("a snapshot", chunk->last);
    // Voters come and go one at a time, so an even count is the middle of a change.
    reach("a snapshot during a voter change", consensus_.seats().voters.size() % 2 == 0);
  }
  if (const auto proposal = mail.as<msg::Propose>(); proposal) {
    const Asker asker{step.mail.from, step.mail.tag};
    proposals_[asker] = proposal->request;
    reach("a request repeated", raft->ready() && proposal->request != 0 &&
                                    answered_requests_.contains(proposal->request));
    reach("an add repeated", raft->ready() && proposal->kind == kind_of<msg::AddItems> &&
                                 answered_requests_.contains(proposal->request));
  }
  for (const Effect& made : step.effects) {
    const auto* send = std::get_if<effect::Send>(&made);
    if (send == nullptr) continue;
    const Payload& sent = send->envelope.payload;
    if (!sent.is<msg::Submitted>() && !sent.is<msg::ItemsAdded>()) continue;
    answered_requests_.insert(proposals_[{send->envelope.to, send->envelope.tag}]);
  }
  const Seats before = std::exchange(seats_, consensus_.seats());
  reach("a voter replaced", std::any_of(before.voters.begin(), before.voters.end(),
                                        [&](MemberId voter) { return !votes(seats_, voter); }));
}

void Probes::watch_dispatcher(const Step& step) {
  const Board& board = dynamic_cast<const Dispatcher&>(step.actor).board();
  step.each_sent<msg::Cut>([&](const Address&, const msg::Cut& cut) {
    const auto loan = board.loans.find(cut.lease);
    const bool steals = loan != board.loans.end() && loan->second.thief != MemberId::none;
    reach("a steal", steals);
    reach("a steal by a card",
          steals && board.holders.at(loan->second.thief).stealing_for.cards != 0);
    reach("a lease recalled", cut.count == UINT64_MAX && cut.stop.empty());
  });
  step.each_sent<msg::LeaseStart>([&](const Address& lease, const msg::LeaseStart& start) {
    reach("a lease adopted", start.grant.empty());
    const auto loan = board.loans.find(LeaseId{lease.key});
    reach("a lease on a card adopted",
          start.grant.empty() && loan != board.loans.end() && loan->second.cards != 0);
  });
  if (const auto exited = step.mail.payload.as<msg::Exited>()) {
    reach("a lease expired", exited->failure == Lease::expired);
    reach("a lease lost with its holder", exited->failure == Lease::holder_lost);
  }
  const bool electing = consensus_.is_electing() || consensus_.leader() != step.host.id();
  if (!electing && !step.mail.payload.is<msg::FleetView>()) return;
  for (const auto& [member, holder] : board.holders) {
    if (holder.stealing == LeaseId::none) continue;
    reach("a steal during an election", electing);
    reach("a thief lost during its steal", holder.view.presence == msg::Presence::lost);
  }
}

void Probes::watch_executor(const Step& step) {
  const Payload& mail = step.mail.payload;
  if (const auto refused = mail.as<msg::WorkerRefused>()) {
    reach("a lease refused", true);
    reach("a variant unsupported", refused->refusal == msg::Refusal::unsupported);
    reach("a card set aside", refused->refusal == msg::Refusal::bad_device);
  }
  reach("a lease that the leader had given up",
        mail.is<msg::EndLease>() && step.mail.from.role == Role::dispatcher);
  reach("a blob that could not be had",
        mail.is<msg::Failure>() && step.mail.from.role == Role::blobs);
  if (const auto call = mail.as<msg::RollCall>()) {
    terms_[step.host.id()] = std::max(terms_[step.host.id()], call->term);
  } else if (const auto grant = mail.as<msg::Grant>()) {
    reach("a grant of an old term", grant->term < terms_[step.host.id()]);
  } else if (const auto results = mail.as<msg::WorkerResults>()) {
    reach("a worker lost", !is_empty(results->lost));
  } else if (const auto confirmed = mail.as<msg::Reporter>()) {
    reach("a report sent twice",
          std::exchange(confirmed_[step.host.id()], *confirmed) == *confirmed);
  }
  step.each_sent<msg::WorkerRetire>([&](const Address&, const auto&) {
    reach("a warm worker sent away", mail.is<msg::WarmRoom>());
  });
  step.each_sent<msg::WorkerAbort>(
      [&](const Address&, const auto&) { reach("a running item stopped"); });
}

}  // namespace mesh::sim
