// BlobFiles over maps.
#include "blob_disk/memory_blobs.hpp"

#include <algorithm>

#include "blobs/blob_disk.hpp"

namespace mesh::sim {
namespace {

Result<Bytes> read_part(const std::map<std::string, Bytes>& files, const std::string& key,
                        std::uint64_t offset, std::size_t length) {
  const auto file = files.find(key);
  if (file == files.end()) return failure("cannot open {}: No such file or directory", key);
  const ByteView rest = ByteView{file->second}.subspan(std::min(offset, file->second.size()));
  return to_bytes(rest.first(std::min(length, rest.size())));
}

Error no_room() {
  return failure("cannot write a blob: No space left on device");
}

class MemoryFiles final : public BlobFiles {
 public:
  explicit MemoryFiles(std::shared_ptr<MemoryBlobs> disk) : disk_(std::move(disk)) {}

  Result<PartialBlobs> prepare() override {
    std::erase_if(disk_->drafts, [](const auto& draft) { return !is_blob_hash(draft.first); });
    PartialBlobs partials;
    for (const auto& [hash, bytes] : disk_->drafts) partials[hash] = bytes.size();
    return partials;
  }

  std::string path(const std::string& hash) const override {
    return std::string{MemoryBlobs::path_prefix} + hash;
  }

  /// Damage that keeps the size leaves no trace here, like that of a failing disk.
  std::optional<BlobStamp> stamp(const std::string& hash) const override {
    const auto blob = disk_->blobs.find(hash);
    if (blob == disk_->blobs.end()) return std::nullopt;
    return BlobStamp{.size = blob->second.size()};
  }

  Result<Bytes> read(const std::string& hash, std::uint64_t offset, std::size_t length) override {
    return read_part(disk_->blobs, hash, offset, length);
  }

  void remove(const std::string& hash) override { disk_->blobs.erase(hash); }

  std::vector<std::string> list(bool first, std::size_t count) override {
    if (first) listed_to_.clear();
    std::vector<std::string> hashes;
    for (auto blob = disk_->blobs.upper_bound(listed_to_);
         blob != disk_->blobs.end() && hashes.size() < count; ++blob) {
      hashes.push_back(listed_to_ = blob->first);
    }
    return hashes;
  }

  std::uint64_t measure() const override {
    std::uint64_t bytes = 0;
    for (const auto& [hash, content] : disk_->blobs) bytes += content.size();
    return bytes;
  }

  std::uint64_t free_bytes() const override { return disk_->free_bytes; }

  Result<std::uint64_t> spooled_size(const std::string& spool_path) const override {
    const auto file = disk_->spool.find(spool_path);
    if (file == disk_->spool.end()) return failure("cannot find {}", spool_path);
    return file->second.size();
  }

  void remove_spooled(const std::string& spool_path) override { disk_->spool.erase(spool_path); }

  Result<> append(const DraftName& draft, std::uint64_t offset, ByteView bytes) override {
    if (disk_->full) return no_room();
    Bytes& content = disk_->drafts[draft];
    content.resize(offset);
    content.insert(content.end(), bytes.begin(), bytes.end());
    return {};
  }

  Result<> take(const std::string& spool_path, const DraftName& draft) override {
    const auto file = disk_->spool.extract(spool_path);
    if (!file) return failure("cannot move {}: No such file or directory", spool_path);
    disk_->drafts[draft] = std::move(file.mapped());
    return {};
  }

  Result<Bytes> read_draft(const DraftName& draft, std::uint64_t offset,
                           std::size_t length) override {
    return read_part(disk_->drafts, draft, offset, length);
  }

  Result<> commit(const DraftName& draft, const std::string& hash) override {
    if (disk_->full) return no_room();
    disk_->blobs[hash] = std::move(disk_->drafts.at(draft));
    discard(draft);
    return {};
  }

  void discard(const DraftName& draft) override { disk_->drafts.erase(draft); }

 private:
  std::shared_ptr<MemoryBlobs> disk_;
  std::string listed_to_;
};

}  // namespace

const Bytes* MemoryBlobs::file_at(std::string_view path) const {
  if (!path.starts_with(path_prefix)) return nullptr;
  const auto blob = blobs.find(std::string{path.substr(path_prefix.size())});
  return blob == blobs.end() ? nullptr : &blob->second;
}

std::unique_ptr<Actor> make_blob_disk(std::shared_ptr<MemoryBlobs> disk) {
  const BlobLimits limits = disk->limits;
  return std::make_unique<BlobDisk>(std::make_unique<MemoryFiles>(std::move(disk)), limits);
}

}  // namespace mesh::sim
