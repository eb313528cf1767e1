// Checks packs against notes, and removes those that nobody will hear of.
#include "exec/closed_packs.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <optional>

#include "base/user_folders.hpp"
#include "exec/worker_memory.hpp"

namespace mesh {
namespace {

using Notes = std::deque<msg::Note>::iterator;

std::uint64_t size_of_file(const std::string& path) {
  struct stat about {};
  if (::lstat(path.c_str(), &about) != 0 || !S_ISREG(about.st_mode)) return 0;
  return static_cast<std::uint64_t>(about.st_size);
}

bool cut_file(const std::string& path, std::uint64_t size) {
  const auto file = open_left_file(path, O_WRONLY);
  return file && ::ftruncate(file->get(), static_cast<off_t>(size)) == 0;
}

/// The last of the notes whose payloads fit in the pack, which then holds nothing else.
std::optional<Notes> fit(const std::string& path, const Notes& first, const Notes& end) {
  const std::uint64_t size = size_of_file(path);
  std::uint64_t used = 0;
  std::optional<Notes> last;
  for (Notes note = first; note != end; ++note) {
    msg::Output* payload = payload_of(*note);
    if (payload == nullptr) continue;
    if (payload->size > size - used) break;
    payload->offset = used;
    used += payload->size;
    last = note;
  }
  if (used < size && !cut_file(path, used)) return std::nullopt;
  return last;
}

}  // namespace

msg::Output* payload_of(msg::Note& note) {
  const auto found = std::find_if(note.outputs.begin(), note.outputs.end(), [](const auto& output) {
    return output.stream == msg::Stream::payload;
  });
  return found == note.outputs.end() ? nullptr : &*found;
}

void fail_note(msg::Note& note, std::string why) {
  if (note.failed) return;
  note.failed = true;
  note.why = std::move(why);
  std::erase_if(note.outputs,
                [](const msg::Output& output) { return output.stream == msg::Stream::payload; });
}

std::vector<Range> place_payloads(std::deque<msg::Note>& notes, std::uint64_t end,
                                  const std::string& spool_prefix, std::uint64_t serial) {
  const Notes beyond = std::partition_point(
      notes.begin(), notes.end(), [&](const msg::Note& note) { return note.position < end; });
  std::vector<Range> packs;
  for (Notes note = notes.begin(); note != beyond;) {
    if (payload_of(*note) == nullptr) {
      ++note;
      continue;
    }
    const std::string path = pack_path(spool_prefix, serial, note->position);
    const std::optional<Notes> last = fit(path, note, beyond);
    if (!last) {
      ::unlink(path.c_str());
      fail_note(*note, "its payload has gone from the member's spool folder; retry the item");
      continue;
    }
    // The process may have died while it was moving the last payload to a new pack.
    if (*last != note) ::unlink(pack_path(spool_prefix, serial, (*last)->position).c_str());
    packs.emplace_back(note->position, (*last)->position + 1);
    for (; note <= *last; ++note) {
      if (msg::Output* payload = payload_of(*note)) payload->path = path;
    }
  }
  return packs;
}

void remove_packs(const std::string& spool_prefix, std::uint64_t serial, std::uint64_t position) {
  const std::string folder = spool_prefix.substr(0, spool_prefix.rfind('/') + 1);
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  if (!listing) return;
  while (const dirent* entry = ::readdir(listing.get())) {
    const std::string path = folder + entry->d_name;
    std::uint64_t first = 0;
    std::from_chars(path.data() + path.rfind('-') + 1, path.data() + path.size(), first);
    if (first >= position && path == pack_path(spool_prefix, serial, first)) ::unlink(path.c_str());
  }
}

}  // namespace mesh
