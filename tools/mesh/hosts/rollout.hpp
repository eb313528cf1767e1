// Brings up one fleet on the hosts of a file. A host that fails is left out of the later steps.
#pragma once

#include <mutex>
#include <optional>

#include "hosts/bundle.hpp"
#include "hosts/own_folder.hpp"
#include "hosts/ssh.hpp"

namespace mesh::cli::hosts {

/// What is known of one host, and what was done there.
struct HostOutcome {
  ListedHost listed;
  /// Founded, joined, resumed or running.
  std::string action;
  /// Empty while all goes well.
  std::string error;
  Words warnings;

  std::string arch;
  std::string dir;
  std::string mesh;
  bool has_installed_mesh = false;
  bool has_copied_mesh = false;
  std::string bundle_id;
  bool copied_now = false;
  /// Its folder holds a member, which may not run.
  bool used = false;
  /// Why that member did not start as it was.
  std::string resume_error;

  /// Of its member, while that runs.
  std::string fleet;
  std::string address;
  std::string user;
  std::string member;

  bool is_up() const { return error.empty() && !fleet.empty(); }
};

class Rollout {
 public:
  /// `bundle` is the one that was asked for, if any.
  Rollout(const std::vector<ListedHost>& hosts, Ssh ssh, std::optional<Bundle> bundle,
          OwnFolder& own, Console& console);

  /// Fails only before it has changed anything.
  Result<> run(bool logs_in);

  const std::vector<HostOutcome>& hosts() const { return hosts_; }
  /// Empty if none is up.
  const std::string& fleet() const { return fleet_; }
  /// Lets this host's `mesh` use the fleet.
  Result<> connect();

 private:
  using Chosen = std::vector<HostOutcome*>;
  struct Roll;

  Chosen sound_hosts(const std::function<bool(const HostOutcome&)>& wanted);
  void on_each(std::string_view doing, const Chosen& chosen,
               const std::function<Result<>(HostOutcome&)>& task);

  Result<> look(HostOutcome& host) const;
  void supply();
  Result<> supply(HostOutcome& host, const Bundle& bundle) const;
  Result<> start(HostOutcome& host, const std::string& token, std::string_view action) const;
  void resume();
  void choose_fleet();
  void found();
  void join();
  Result<> join(HostOutcome& host, const std::string& token) const;
  void await_members();

  /// The last line of a `mesh` command on a host that is up.
  Result<std::string> ask_fleet(const Words& words);
  Result<std::string> invite(Duration life);
  Result<Roll> read_roll();

  std::vector<HostOutcome> hosts_;
  Ssh ssh_;
  std::optional<Bundle> bundle_;
  OwnFolder& own_;
  Console& console_;
  std::mutex progress_mutex_;
  std::string fleet_;
};

}  // namespace mesh::cli::hosts
