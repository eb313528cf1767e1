// How a member's refusal reads when a program's setup has returned MESH_NOT_HERE.
#pragma once

#include <string_view>

namespace mesh {

/// The program's own words follow. `mesh stream` knows such a refusal by this.
constexpr std::string_view program_declines = "the program declines this member: ";

}  // namespace mesh
