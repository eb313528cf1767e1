// Tells a shared object from a script, an executable and a damaged file.
#include "exec/shared_object.hpp"

#include <elf.h>
#include <fcntl.h>

#include "base/files.hpp"

namespace mesh {
namespace {

/// Enough to tell text from other bytes.
constexpr std::size_t object_head_bytes = 512;

}  // namespace

Result<SharedObject> open_shared_object(const std::string& path, std::string_view advice) {
  auto file = open_file(path, O_RDONLY | O_NONBLOCK);
  if (!file) return bad_input("{}", file.error().message);
  const auto head = read_at(file->get(), 0, object_head_bytes);
  if (!head) return bad_input("{}: {}", path, head.error().message);
  auto elf = ElfFile::open(file->get());
  if (!elf && !head->empty() && as_text(*head).find('\0') == std::string_view::npos) {
    return bad_input("{} is a text file, not a shared object; run a script as a command, or {}",
                     path, advice);
  }
  if (!elf || elf->type() != ET_DYN)
    return bad_input("{} is not a shared object; {}", path, advice);
  if (elf->truncated()) return bad_input("{} is cut short; build or copy it again", path);
  return SharedObject{std::move(*file), std::move(*elf)};
}

Error no_entry_point(const ElfFile& elf, const std::string& path, std::string_view entry_point,
                     std::string_view advice) {
  if (!elf.interpreter().empty()) {
    return bad_input("{} is an executable, not a shared object; run it as a command, or {}", path,
                     advice);
  }
  return bad_input("{} lacks the entry point {}; {}", path, entry_point, advice);
}

}  // namespace mesh
