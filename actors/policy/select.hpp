// The language of --select: typed expressions over what a member is and how it is doing.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/ids.hpp"
#include "schema/fleet.hpp"

namespace mesh {

namespace selection {
struct Condition;
}

/// Refuses an expression that does not parse, names no field, or compares unlike things.
Result<> check_selection(std::string_view expression);

/// Lives for one pass, during which no member changes, and evaluates each expression once for each
/// member. An empty expression selects all.
class Selections {
 public:
  /// `fleet` names the peers of `rtt.MEMBER`, which is unknown without it. It outlives the pass.
  explicit Selections(const msg::FleetView* fleet) : fleet_(fleet) {}
  Selections() = default;

  bool selects(const std::string& expression, const msg::MemberView& member);

 private:
  struct Known {
    /// Null if it does not parse, and then it selects none.
    std::shared_ptr<const selection::Condition> condition;
    std::map<MemberId, bool> verdicts;
  };

  const msg::FleetView* fleet_ = nullptr;
  std::map<std::string, Known, std::less<>> known_;
};

/// Why a member is not selected: the part that is false or unknown, with the member's own values.
std::string why_not_selected(std::string_view expression, const msg::MemberView& member,
                             const msg::FleetView* fleet = nullptr);

}  // namespace mesh
