// BlobFiles over maps.
#include "blob_disk/memory_blobs.hpp"

#include <algorithm>

#include "blobs/blob_disk.hpp"

namespace mesh::sim {
namespace {

template <class Key>
Result<Bytes> read_part(const std::map<Key, Bytes>& files, const Key& key, std::uint64_t offset,
                        std::size_t length) {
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

  Result<> prepare() override {
    disk_->drafts.clear();
    return {};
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

  Result<> append(DraftId draft, std::uint64_t offset, ByteView bytes) override {
    if (disk_->full) return no_room();
    Bytes& content = disk_->drafts[raw(draft)];
    content.resize(offset);
    content.insert(content.end(), bytes.begin(), bytes.end());
    return {};
  }

  Result<> take(const std::string& spool_path, DraftId draft) override {
    const auto file = disk_->spool.extract(spool_path);
    if (!file) return failure("cannot move {}: No such file or directory", spool_path);
    disk_->drafts[raw(draft)] = std::move(file.mapped());
    return {};
  }

  Result<Bytes> read(DraftId draft, std::uint64_t offset, std::size_t length) override {
    return read_part(disk_->drafts, raw(draft), offset, length);
  }

  Result<> commit(DraftId draft, const std::string& hash) override {
    if (disk_->full) return no_room();
    disk_->blobs[hash] = std::move(disk_->drafts.at(raw(draft)));
    discard(draft);
    return {};
  }

  void discard(DraftId draft) override { disk_->drafts.erase(raw(draft)); }

 private:
  std::shared_ptr<MemoryBlobs> disk_;
};

}  // namespace

const Bytes* MemoryBlobs::file_at(std::string_view path) const {
  if (!path.starts_with(path_prefix)) return nullptr;
  const auto blob = blobs.find(std::string{path.substr(path_prefix.size())});
  return blob == blobs.end() ? nullptr : &blob->second;
}

std::unique_ptr<Actor> make_blob_disk(std::shared_ptr<MemoryBlobs> disk) {
  return std::make_unique<BlobDisk>(std::make_unique<MemoryFiles>(std::move(disk)));
}

}  // namespace mesh::sim
