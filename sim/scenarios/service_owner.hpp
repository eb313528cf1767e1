// A simulated user with one service: gives it orders one at a time, calls it, and checks all that
// comes back.
#pragma once

#include <functional>

#include "checkers/service_checkers.hpp"
#include "world/conduct.hpp"

namespace mesh::sim {

/// Puts a program's content on a majority of voters, however long that takes.
void upload_program(World& world, const msg::ServiceSpec& spec, std::function<void()> then);

/// Its setup holds the conduct, and a program's name is its content.
msg::ServiceSpec program_spec(const std::string& name, const Conduct& conduct);
msg::ServiceSpec command_spec(const std::string& name, const Conduct& conduct);

class ServiceOwner {
 public:
  ServiceOwner(World& world, ServiceCheckers& checkers, msg::ServiceSpec spec)
      : world_(world), checkers_(checkers), spec_(std::move(spec)) {}

  const msg::ServiceSpec& spec() const { return spec_; }
  bool is_program() const { return !spec_.work.front().programs.empty(); }
  /// Whether it was deployed, and the last order has been answered.
  bool is_free() const { return is_free_; }
  bool is_deployed() const { return deployed_; }

  /// Takes the answer to an order that named this service, such as the first deploy of all.
  void take_tickets(const msg::ServiceTickets& tickets);
  void note_deployed();

  // Each of these does nothing unless it is free.
  void deploy_again();
  /// With new content. Another layout must be refused while there is a view, unless it is `fresh`.
  void redeploy(bool other_layout, bool fresh);
  /// A lockstep group goes to these members. Later deploys do not name them, since one may leave.
  void relist(std::vector<std::string> members);
  void resize(std::uint32_t group_size, bool fresh);
  void undeploy(bool purge);
  void order(const Payload& command);

  /// One caller, who calls in sequence through any member until `stop_calling`.
  void keep_calling(Duration longest_pause);
  void stop_calling() { calling_ = false; }
  void call();
  std::uint64_t calls_open() const { return calls_open_; }
  std::uint64_t calls_answered() const { return calls_answered_; }
  std::uint64_t calls_unknown() const { return calls_unknown_; }

  /// Whether all that it has asked for has ended, by this view of it.
  bool is_served(const msg::ServiceView& view) const { return view.outcome_ticket >= ticket_; }

 private:
  void deploy(msg::ServiceSpec spec, bool fresh);
  void call(std::function<void()> then);
  void take_answer(std::uint64_t call, const Payload& answer, bool was_deployed);
  void expect(bool holds, std::string_view what);

  World& world_;
  ServiceCheckers& checkers_;
  msg::ServiceSpec spec_;
  bool is_free_ = false;
  bool deployed_ = false;
  std::uint64_t undeploys_ = 0;
  std::uint64_t ticket_ = 0;
  bool calling_ = true;
  std::uint64_t calls_open_ = 0;
  std::uint64_t calls_answered_ = 0;
  std::uint64_t calls_unknown_ = 0;
};

}  // namespace mesh::sim
