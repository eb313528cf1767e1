// What `mesh run` says of a program's variants that some member cannot run.
#pragma once

#include <set>
#include <string>
#include <utility>

#include "client/fleet.hpp"
#include "schema/jobs.hpp"
#include "show/console.hpp"

namespace mesh::cli {

/// Says each reason of each variant once, however many members have it.
class VariantNotes {
 public:
  VariantNotes(Client& client, Console& console) : client_(client), console_(console) {}

  /// What the members' hardware rules out. A short job ends before the leader is asked.
  void foresee(const msg::JobSpec& spec);
  void tell(const msg::Verdict& verdict);

 private:
  void tell(MemberId member, const msg::UnsupportedVariant& variant);
  const Fleet& fleet();

  Client& client_;
  Console& console_;
  Fleet fleet_;
  std::set<std::pair<std::string, std::string>> told_;
};

}  // namespace mesh::cli
