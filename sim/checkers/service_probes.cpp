// Recognises the rare paths of services by their mail and their records.
#include "checkers/service_probes.hpp"

#include "checkers/moves.hpp"

namespace mesh::sim {
namespace {

constexpr std::array<std::string_view, 20> service_probe_names{
    "a move handed over",
    "a move put back",
    "a move of several services",
    "a move within a member",
    "a move for a gain",
    "a move taken over by a new leader",
    "a view copied in three rounds or more",
    "a chunk with the wrong sum",
    "an answer that travelled with a view",
    "an answer after the permit ran out",
    "a call sent on to a new member",
    "a command fenced",
    "a command restarted",
    "a command that found its folder",
    "a program crashed",
    "a program unsupported",
    "a start from a final checkpoint",
    "a start from an older checkpoint",
    "a start with all state lost",
    "a hand-over from a lost source",
};

}  // namespace

ServiceProbes::ServiceProbes(World& world, const ServiceRecords& records)
    : world_(world), records_(records) {
  for (const std::string_view name : service_probe_names) counts_[name] = 0;
  world.watch(*this);
}

void ServiceProbes::reach(std::string_view probe, bool reached) {
  if (reached) ++counts_.at(probe);
}

void ServiceProbes::on_step(const Step& step) {
  if (step.self.role == Role::runner) watch_runner(step);
  if (step.self.role == Role::service) watch_service(step);
  reach("a call sent on to a new member", step.mail.payload.is<msg::ServiceGone>());
  if (const auto start = step.mail.payload.as<msg::MigrationStart>()) {
    reach("a move taken over by a new leader", !migrations_.insert(start->move.at(0).id).second);
  }
}

void ServiceProbes::watch_runner(const Step& step) {
  if (step.mail.payload.is<msg::RunnerRound>()) {
    std::uint64_t& rounds = rounds_[step.self.key];
    rounds = step.mail.payload.as<msg::RunnerRound>()->first ? 1 : rounds + 1;
    reach("a view copied in three rounds or more", rounds >= 3);
  }
  step.each_sent<msg::Failure>([&](const Address&, const msg::Failure& refusal) {
    reach("a chunk with the wrong sum", refusal.fault == Fault::unavailable);
  });
}

void ServiceProbes::watch_service(const Step& step) {
  const Payload& mail = step.mail.payload;
  if (const auto turn = mail.as<msg::RunnerTurn>()) {
    for (const msg::RunnerAnswer& answer : turn->answers) {
      reach("an answer after the permit ran out", answer.late);
      applied_by_[word_at(answer.bytes, 0)] = step.self.key;
    }
  } else if (const auto down = mail.as<msg::RunnerDown>()) {
    reach(down->fenced ? "a command fenced" : "a command restarted");
  } else if (const auto failed = mail.as<msg::RunnerFailed>()) {
    reach("a program unsupported", failed->trouble == msg::Trouble::unsupported);
  }
  step.each_sent<msg::RoutedAnswer>([&](const Address&, const msg::RoutedAnswer& answer) {
    reach("an answer that travelled with a view",
          !answer.refused && applied_by_[word_at(answer.bytes, 0)] != step.self.key);
  });
}

void ServiceProbes::on_copy_run(const Copy& copy) {
  const auto found = records_.instances().find(copy.instance);
  if (found == records_.instances().end()) return;
  const Placed& placed = found->second;
  const msg::Origin origin = placed.record.origin;
  reach("a command that found its folder", origin == msg::Origin::folder);
  reach("a start with all state lost", origin == msg::Origin::fresh && !placed.lost_state.empty());
  if (origin == msg::Origin::checkpoint && placed.checkpoint) {
    reach(placed.checkpoint->final ? "a start from a final checkpoint"
                                   : "a start from an older checkpoint");
  }
  for (const auto& [id, move] : records_.moves()) {
    reach("a hand-over from a lost source",
          move.record.parts.front().instance.front().id == copy.instance &&
              world_.hosts().at(move.record.source).power != Power::running);
  }
}

void ServiceProbes::count(ProbeCounts& counts) {
  for (const auto& [id, move] : records_.moves()) {
    if (move.handed_over) reach(*move.handed_over ? "a move handed over" : "a move put back");
    reach("a move of several services", move.record.parts.size() > 1);
    reach("a move within a member", move.record.source == move.record.target);
    reach("a move for a gain", is_for_gain(move.record));
  }
  counts.insert(counts_.begin(), counts_.end());
}

}  // namespace mesh::sim
