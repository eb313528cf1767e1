// The member model as --select names it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/select_values.hpp"
#include "schema/fleet.hpp"

namespace mesh::selection {

/// Nothing when it is unknown. A missing label has no values, and `gpu.mem` one for each GPU.
using Reading = std::optional<std::vector<Value>>;

struct Subject {
  const msg::MemberView* member = nullptr;
  /// Gives peers their names. May be null.
  const msg::FleetView* fleet = nullptr;
};

struct Field {
  /// One that ends with a dot is followed by a key.
  std::string_view name;
  Type type;
  Reading (*read)(const Subject& subject, std::string_view key);
};

/// Null if there is none.
const Field* find_field(std::string_view word);

/// The field that was probably meant, or the empty text.
std::string nearest_field(std::string_view word);

/// "name, hostname, ...".
std::string field_names();

}  // namespace mesh::selection
