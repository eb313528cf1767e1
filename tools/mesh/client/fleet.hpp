// The fleet's members as one answer showed them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "client/client.hpp"
#include "schema/api.hpp"
#include "schema/work.hpp"

namespace mesh::cli {

struct Member {
  msg::MemberRecord record;
  /// Empty until the member has announced itself.
  msg::Host host;
  msg::Presence presence = msg::Presence::unknown;
  bool voter = false;
  bool standby = false;

  bool lost() const { return presence == msg::Presence::lost; }
  bool joining() const { return record.incarnation == 0; }
  bool reachable() const { return !lost() && !joining(); }
  /// Joining, up, cordoned, draining or lost.
  std::string state() const;
  /// Whether the job's --on admits it, and whether it is large enough for one item.
  bool is_among(const std::vector<std::string>& names) const;
  bool fits(const msg::JobSpec& spec) const;
};

/// How many of the job's programs are for GPUs.
std::size_t kernels_in(const msg::JobSpec& spec);

/// What one item needs, such as "2 CPUs and a GPU".
std::string needs_of(const msg::JobSpec& spec);

struct Fleet {
  MemberId leader = MemberId::none;
  std::vector<Member> members;

  const Member* find(MemberId id) const;
  /// The error lists the names that exist.
  Result<Member> named(std::string_view name) const;
  /// Its number, for one that is not listed; empty for none.
  std::string name_of(MemberId id) const;
};

Result<Fleet> read_fleet(Client& client);

/// Asks the members that `spec.on` admits for its folder and command. One that cannot be asked now
/// may be the one that has them.
bool may_run_somewhere(Client& client, const Fleet& fleet, const msg::JobSpec& spec);

/// Whether a member that was asked said no, as opposed to not being reached.
inline bool is_refusal(const Error& error) {
  return error.fault == Fault::failed || error.fault == Fault::bad_input;
}

}  // namespace mesh::cli
