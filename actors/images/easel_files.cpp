// An easel's files on a real disk.
#include <fcntl.h>
#include <sys/stat.h>

#include "base/files.hpp"
#include "images/easel.hpp"

namespace mesh {
namespace {

class RealFiles final : public EaselFiles {
 public:
  explicit RealFiles(std::string spool) : spool_(std::move(spool)) {}

  Result<ReadBlob> open_blob(const std::string& path) override {
    auto opened = open_file(path, O_RDONLY);
    if (!opened) return opened.error();
    const auto file = std::make_shared<Descriptor>(std::move(*opened));
    return ReadBlob{[file](std::uint64_t offset, std::size_t length) {
      return read_at(file->get(), offset, length);
    }};
  }

  Result<std::string> spool(const Canvas& canvas, const std::string& name) override {
    ::mkdir(spool_.c_str(), 0700);
    std::string path = spool_ + "/" + name;
    const auto file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
    if (!file) return file.error();
    const auto saved = canvas.save([&](ByteView bytes) {
      return write_all(file->get(), bytes) ? Result<>{} : system_failure("cannot write " + path);
    });
    if (saved) return path;
    discard(path);
    return saved.error();
  }

  void discard(const std::string& path) override { ::unlink(path.c_str()); }

  Result<> paint(const Canvas& canvas, const Tone& tone, const std::string& path) override {
    return write_picture(canvas, tone, path);
  }

 private:
  std::string spool_;
};

}  // namespace

std::unique_ptr<EaselFiles> EaselFiles::in(const StateFolder& folder) {
  return std::make_unique<RealFiles>(folder.spool());
}

}  // namespace mesh
