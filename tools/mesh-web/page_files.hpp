// The files of tools/web, which the build embeds.
#pragma once

#include <map>
#include <string_view>

#include "base/bytes.hpp"

namespace mesh::web {

/// By their paths, such as "/index.html".
const std::map<std::string_view, ByteView>& page_files();

}  // namespace mesh::web
