// A dispatcher that is given gangs, with the words to follow their seats.
#pragma once

#include "jobs/lease.hpp"
#include "jobs/settings.hpp"
#include "lab.hpp"
#include "schema/consensus.hpp"

namespace mesh::test {

constexpr MemberId cat{3};
constexpr MemberId dan{4};

using Members = std::vector<MemberId>;

struct Gangs : Lab {
  explicit Gangs(const std::vector<std::uint32_t>& cpus, const msg::Policy& policy = {},
                 const std::vector<msg::JobOpened>& inherited = {})
      : Lab(cpus, policy, inherited) {}

  static msg::JobSpec program(msg::JobSpec spec) {
    spec.programs = {{.name = "heat.so", .hash = "50"}};
    return spec;
  }

  void open_gang(JobId job, const msg::JobSpec& spec) { open(job, spec.ranks, spec); }

  /// Opens a gang, whose ranks all begin.
  void run_gang(JobId job, const msg::JobSpec& spec) {
    open_gang(job, spec);
    begin(job);
  }

  void begin(JobId job) {
    for (const LeaseId lease : std::set{dispatcher.board().jobs.at(job).loans}) {
      const Loan& loan = dispatcher.board().loans.at(lease);
      msg::LeaseState state = loan.state;
      state.running = {loan.unsettled.front().first()};
      say(loan.holder, state);
    }
    stage.pass(job_settings.tick);
    stage.take_all<msg::LeaseStart>();
  }

  /// The latest that the gang's actor has been told.
  const msg::GangSeats& told(JobId job) {
    for (auto& sent : stage.take_all<msg::GangSeats>()) told_[JobId{sent.to.key}] = sent.message;
    return told_[job];
  }

  /// By rank.
  Members members(JobId job) {
    Members all;
    for (const msg::GangSeat& seat : told(job).seats) all.push_back(seat.member());
    return all;
  }

  /// The holder gives the rank's seat back.
  void leave(JobId job, std::uint64_t rank, msg::Refusal refusal = msg::Refusal::none) {
    const msg::GangSeat seat = told(job).seats.at(rank);
    say(seat.member(), {.lease = seat.lease(),
                        .job = job,
                        .attempt = 1,
                        .cut = 9,
                        .given = {only(rank)},
                        .refusal = refusal,
                        .why = refusal == msg::Refusal::none ? "" : "it cannot run it"});
  }

  /// Its leases end. Returns them, for `commit_loss`.
  std::set<LeaseId> cut_off(MemberId member) {
    const std::vector<LeaseId>& held = dispatcher.board().holders.at(member).loans;
    const std::set<LeaseId> leases(held.begin(), held.end());
    fleet.members.at(raw(member) - 1).presence = msg::Presence::lost;
    show_fleet();
    for (const LeaseId lease : leases) {
      stage.give(msg::Exited{
          .role = Role::lease, .key = raw(lease), .failure = std::string{Lease::holder_lost}});
    }
    stage.pass();
    return leases;
  }

  void commit_loss(const std::set<LeaseId>& leases) {
    for (const LeaseId lease : leases) {
      stage.give(msg::Done{}, local(Role::replica), raw(lease));
      stage.pass();
    }
  }

  void lose(MemberId member) { commit_loss(cut_off(member)); }

  void bring_back(MemberId member) {
    msg::MemberView& view = fleet.members.at(raw(member) - 1);
    view.presence = msg::Presence::alive;
    view.actor += 100;
    show_fleet();
    answer_roll(member);
  }

  /// Consumes the cuts so far, and returns those that stop something.
  std::vector<msg::Cut> stops() {
    std::vector<msg::Cut> cuts;
    for (const auto& cut : stage.take_all<msg::Cut>()) {
      if (!cut->stop.empty()) cuts.push_back(cut.message);
    }
    return cuts;
  }

 private:
  std::map<JobId, msg::GangSeats> told_;
};

}  // namespace mesh::test
