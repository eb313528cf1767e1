// Each entry is a file of the image's hash and then the image, which appears by a rename.
#include "gpu/cache.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <map>
#include <memory>

#include "base/files.hpp"
#include "base/sha256.hpp"

namespace mesh::gpu {
namespace {

constexpr std::size_t hash_letters = 64;

/// What a killed process left half written grows old, and goes like any entry.
void evict(const KernelCache& cache) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(cache.folder.c_str()), ::closedir);
  std::multimap<std::pair<time_t, long>, std::pair<std::string, std::uint64_t>> by_age;
  std::uint64_t bytes = 0;
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    const std::string path = cache.folder + "/" + entry->d_name;
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    by_age.insert({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, {path, status.st_size}});
    bytes += static_cast<std::uint64_t>(status.st_size);
  }
  for (; bytes > cache.max_bytes || by_age.size() > cache.max_entries;
       by_age.erase(by_age.begin())) {
    const auto& [path, size] = by_age.begin()->second;
    ::unlink(path.c_str());
    bytes -= size;
  }
}

}  // namespace

std::optional<std::string> KernelCache::find(const std::string& key) const {
  if (folder.empty()) return std::nullopt;
  const std::string path = folder + "/" + key;
  const auto entry = read_file(path, max_bytes);
  if (!entry || entry->size() < hash_letters) return std::nullopt;
  std::string image = entry->substr(hash_letters);
  if (!entry->starts_with(sha256(as_bytes(image)))) return std::nullopt;
  ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return image;
}

void KernelCache::store(const std::string& key, const std::string& image) const {
  if (folder.empty()) return;
  ::mkdir(folder.c_str(), 0700);
  const std::string draft = fmt::format("{}/{}.{}", folder, key, ::gettid());
  const auto file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file || !write_all(file->get(), as_bytes(sha256(as_bytes(image)) + image)) ||
      std::rename(draft.c_str(), (folder + "/" + key).c_str()) != 0) {
    ::unlink(draft.c_str());
  }
  evict(*this);
}

}  // namespace mesh::gpu
