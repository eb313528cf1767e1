// Names, locks, sets aside and removes the files of services.
#include "exec/service_files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <memory>
#include <optional>

#include "base/files.hpp"
#include "base/ids.hpp"
#include "base/user_folders.hpp"

namespace mesh {
namespace {

constexpr std::size_t lost_folders_kept = 3;
/// More than a path can name, and few enough for any stack.
constexpr int deepest_removal = 4096;

using Listing = std::unique_ptr<DIR, int (*)(DIR*)>;

bool is_dots(std::string_view name) {
  return name == "." || name == "..";
}

std::string first_segment_name(msg::InstanceId instance, msg::Stream stream) {
  return fmt::format("{}.{}", raw(instance), stream == msg::Stream::out ? "out" : "err");
}

bool belongs_to(const Descriptor& folder, uid_t owner) {
  struct stat status {};
  if (::fstat(folder.get(), &status) != 0) return false;
  if (status.st_uid != owner) errno = EPERM;
  return status.st_uid == owner;
}

bool remove_entry(int parent, const char* name, std::optional<uid_t> owner, int depth = 0) {
  if (::unlinkat(parent, name, 0) == 0 || errno == ENOENT) return true;
  if (errno != EISDIR) return false;
  if (depth == deepest_removal) {
    errno = ENAMETOOLONG;
    return false;
  }
  // Root needs no mode, and the user may have put a link there by now.
  if (!owner) ::fchmodat(parent, name, S_IRWXU, 0);
  Descriptor folder(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder || (owner && !belongs_to(folder, *owner))) return false;
  const Listing listing(::fdopendir(folder.get()), ::closedir);
  if (!listing) return false;
  const int inside = folder.release();
  while (const dirent* entry = ::readdir(listing.get())) {
    if (is_dots(entry->d_name)) continue;
    if (!remove_entry(inside, entry->d_name, owner, depth + 1)) return false;
  }
  return ::unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT;
}

}  // namespace

std::string ServiceFiles::folder(msg::InstanceId id) const {
  return fmt::format("{}/{}", folders(), raw(id));
}

std::string ServiceFiles::lock(msg::InstanceId id) const {
  return fmt::format("{}/{}", locks(), raw(id));
}

std::string ServiceFiles::segment(msg::InstanceId instance, msg::Stream stream,
                                  std::uint64_t number) const {
  const std::string first = output() + "/" + first_segment_name(instance, stream);
  return number == 0 ? first : fmt::format("{}.{}", first, number);
}

Result<> ServiceFiles::prepare() const {
  for (const std::string& path : {root_, folders(), locks(), output()}) {
    if (::mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
      return system_failure("cannot make " + path);
    }
  }
  return {};
}

Result<Descriptor> ServiceFiles::try_lock(msg::InstanceId id) const {
  auto file = open_file(lock(id), O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK);
  if (!file) return file;
  if (::flock(file->get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return system_failure("cannot lock " + lock(id));
    return Descriptor{};
  }
  // Its last holder may have removed the file since it was opened here.
  struct stat status {};
  if (::fstat(file->get(), &status) != 0 || status.st_nlink == 0) return Descriptor{};
  return file;
}

void ServiceFiles::remove_lock(msg::InstanceId id) const {
  ::unlink(lock(id).c_str());
}

Result<std::string> ServiceFiles::set_aside(msg::InstanceId id) const {
  ::mkdir(lost().c_str(), S_IRWXU);
  std::vector<std::string> earlier = names_in(lost());
  std::erase_if(earlier, [](const std::string& name) { return leading_number(name) == 0; });
  std::sort(earlier.begin(), earlier.end(), [](const auto& left, const auto& right) {
    return leading_number(left) > leading_number(right);
  });
  const std::uint64_t serial = earlier.empty() ? 1 : leading_number(earlier.front()) + 1;
  const std::string path = fmt::format("{}/{}-{}", lost(), serial, raw(id));
  if (std::rename(folder(id).c_str(), path.c_str()) != 0) {
    return system_failure("cannot set aside " + folder(id));
  }
  for (std::size_t index = lost_folders_kept - 1; index < earlier.size(); ++index) {
    // One that stays is tried again the next time.
    static_cast<void>(remove(lost() + "/" + earlier[index]));
  }
  return path;
}

Result<> ServiceFiles::remove(const std::string& path) const {
  return of_user_ ? remove_users_tree(path) : remove_tree(path);
}

std::vector<std::uint64_t> ServiceFiles::segments(msg::InstanceId instance,
                                                  msg::Stream stream) const {
  const std::string first = first_segment_name(instance, stream);
  std::vector<std::uint64_t> numbers;
  for (const std::string& name : names_in(output())) {
    if (!name.starts_with(first)) continue;
    numbers.push_back(name == first ? 0 : leading_number(name.substr(first.size() + 1)));
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  const Listing listing(::opendir(folder.c_str()), ::closedir);
  if (!listing) return names;
  while (const dirent* entry = ::readdir(listing.get())) {
    if (!is_dots(entry->d_name)) names.emplace_back(entry->d_name);
  }
  return names;
}

std::uint64_t leading_number(std::string_view name) {
  std::uint64_t number = 0;
  std::from_chars(name.begin(), name.end(), number);
  return number;
}

Result<> remove_tree(const std::string& path) {
  if (!remove_entry(AT_FDCWD, path.c_str(), {})) return system_failure("cannot remove " + path);
  return {};
}

Result<> remove_users_tree(const std::string& path) {
  const std::optional<uid_t> owner = owner_above(path);
  if (owner ? remove_entry(AT_FDCWD, path.c_str(), owner) : errno == ENOENT) return {};
  return system_failure("cannot remove " + path);
}

}  // namespace mesh
