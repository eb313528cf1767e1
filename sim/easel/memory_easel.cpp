// EaselFiles over maps.
#include "easel/memory_easel.hpp"

#include <algorithm>

#include "images/easel.hpp"

namespace mesh::sim {
namespace {

class MemoryFiles final : public EaselFiles {
 public:
  MemoryFiles(std::shared_ptr<MemoryBlobs> disk, std::map<std::string, Bytes>& pictures)
      : disk_(std::move(disk)), pictures_(pictures) {}

  Result<ReadBlob> open_blob(const std::string& path) override {
    const Bytes* file = disk_->file_at(path);
    if (file == nullptr) return failure("cannot open {}: No such file or directory", path);
    return ReadBlob{[whole = *file](std::uint64_t offset, std::size_t length) -> Result<Bytes> {
      const ByteView rest = ByteView{whole}.subspan(std::min(offset, whole.size()));
      return to_bytes(rest.first(std::min(length, rest.size())));
    }};
  }

  Result<std::string> spool(const Canvas& canvas, const std::string& name) override {
    if (disk_->full) return failure("cannot write {}: No space left on device", name);
    std::string path = "spool/" + name;
    disk_->spool[path] = stored_form(canvas);
    return path;
  }

  void discard(const std::string& path) override { disk_->spool.erase(path); }

  Result<> paint(const Canvas& canvas, const Tone& /*tone*/, const std::string& path,
                 const std::string& /*user*/) override {
    pictures_[path] = stored_form(canvas);
    return {};
  }

 private:
  std::shared_ptr<MemoryBlobs> disk_;
  std::map<std::string, Bytes>& pictures_;
};

}  // namespace

Bytes stored_form(const Canvas& canvas) {
  Bytes sum;
  static_cast<void>(canvas.save([&](ByteView bytes) {
    sum.insert(sum.end(), bytes.begin(), bytes.end());
    return Result<>{};
  }));
  return sum;
}

std::unique_ptr<Actor> make_easel(std::shared_ptr<MemoryBlobs> disk,
                                  std::map<std::string, Bytes>& pictures) {
  return std::make_unique<Easel>(std::make_unique<MemoryFiles>(std::move(disk), pictures));
}

}  // namespace mesh::sim
