// The language of --select: typed expressions over what a member is and how it is doing.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/ids.hpp"
#include "schema/fleet.hpp"

namespace mesh {

/// Refuses an expression that does not parse, names no field, or compares unlike things.
Result<> check_selection(std::string_view expression);

/// Lives for one pass, during which no member changes, and evaluates each expression once for each
/// member. An empty expression selects all.
class Selections {
 public:
  bool selects(const std::string& expression, const msg::MemberView& member);

 private:
  std::map<std::string, std::map<MemberId, bool>, std::less<>> known_;
};

/// Why a member is not selected: the part that is false or unknown, with the member's own values.
std::string why_not_selected(std::string_view expression, const msg::MemberView& member);

}  // namespace mesh
