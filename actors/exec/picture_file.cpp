// Writes a draft beside the file, and renames it.
#include "exec/picture_file.hpp"

#include <fcntl.h>

#include <chrono>
#include <cstdio>

#include "base/files.hpp"

namespace mesh {

Result<> replace_picture(const std::string& path, const PictureSource& source) {
  const auto cannot = [&] { return system_failure("cannot write " + path); };
  const std::size_t slash = path.rfind('/');
  const std::string folder = slash == std::string::npos ? "./" : path.substr(0, slash + 1);
  const std::string draft =
      fmt::format("{}.mesh-picture-{}-{:x}", folder, ::getpid(),
                  std::chrono::steady_clock::now().time_since_epoch().count());
  const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) return cannot();
  Result<> outcome =
      source([&](ByteView bytes) { return write_all(file.get(), bytes) ? Result<>{} : cannot(); });
  if (outcome && (::fsync(file.get()) != 0 || std::rename(draft.c_str(), path.c_str()) != 0)) {
    outcome = cannot();
  }
  if (!outcome) {
    ::unlink(draft.c_str());
    return outcome;
  }
  // A folder that may be written but not read cannot be synced, and has the picture all the same.
  static_cast<void>(sync_folder(folder));
  return {};
}

}  // namespace mesh
