// Finds a source's headers, and gives each the one name that it has from the source's folder.
#include "gpu/source.hpp"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/files.hpp"

namespace mesh::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_source_bytes = std::size_t{16} << 20U;
constexpr std::size_t max_headers = 1024;

/// The name in a line that includes one in quotes, or nothing.
std::string_view included_by(std::string_view line) {
  for (const std::string_view word : {"#", "include", "\""}) {
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t")));
    if (!line.starts_with(word)) return {};
    line.remove_prefix(word.size());
  }
  return line.substr(0, line.find('"'));
}

}  // namespace

Result<std::string> bundle_source(const std::string& path) {
  const fs::path folder = fs::path{path}.parent_path();
  std::vector<fs::path> names{fs::path{path}.filename()};
  std::string bundle;
  for (std::size_t next = 0; next < names.size(); ++next) {
    const fs::path own = names[next];
    const auto text = read_file(folder / own, max_source_bytes);
    if (!text) return bad_input("{}", text.error().message);
    if (text->find('\0') != std::string_view::npos) {
      return bad_input("{} is not CUDA source: it is not text", own.string());
    }
    if (next > 0) bundle += '\0' + own.string() + '\0';
    for (std::string_view rest = *text; !rest.empty();) {
      const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
      rest.remove_prefix(line.size());
      const std::string_view included = included_by(line);
      const fs::path name =
          included.empty() ? "" : (own.parent_path() / included).lexically_normal();
      if (std::error_code ignored; name.empty() || !fs::is_regular_file(folder / name, ignored)) {
        bundle += line;
        continue;
      }
      const auto before = static_cast<std::size_t>(included.data() - line.data());
      bundle.append(line.substr(0, before))
          .append(name)
          .append(line.substr(before + included.size()));
      if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
    }
    if (bundle.size() > max_source_bytes || names.size() > max_headers + 1) {
      return bad_input("{} and its headers are over 16MiB or {} files; build a fatbin of them",
                       path, max_headers);
    }
  }
  return bundle;
}

}  // namespace mesh::gpu
