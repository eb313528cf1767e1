// An easel's files on a real disk.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/files.hpp"
#include "base/units.hpp"
#include "exec/deputy.hpp"
#include "images/easel.hpp"

namespace mesh {
namespace {

/// A deputy only copies a finished picture, and all other pictures wait meanwhile.
constexpr Duration deputy_patience = 30s;

Result<> paint_by_deputy(const Canvas& canvas, const Tone& tone, const std::string& path,
                         const std::string& user, const WorkerSettings& settings) {
  Descriptor picture(::memfd_create("mesh-picture", MFD_CLOEXEC));
  if (!picture) return system_failure("cannot write " + path);
  Result<> encoded =
      encode_png(canvas, tone, [&](ByteView bytes) { return write_all(picture.get(), bytes); });
  if (!encoded) return encoded;
  auto deputy = Deputy::start(settings, user, {});
  if (!deputy) return failure("cannot write {}: {}", path, deputy.error().message);
  deputy->process().lend({.file = std::move(picture)});
  deputy->ask({.payload = msg::PlacePicture{.path = path}});
  const auto heard = deputy->hear(deputy_patience);
  if (!heard) return failure("cannot write {}: {}", path, heard.error().message);
  const std::optional<Payload>& answer = *heard;
  if (!answer) return failure("cannot write {} within {}", path, format_duration(deputy_patience));
  if (answer->is<msg::Done>()) return {};
  const Error error = answer->as<msg::Failure>().value_or(failure("cannot write {}", path));
  return failure("{}", error.message.substr(0, path.size() + max_why_bytes));
}

class RealFiles final : public EaselFiles {
 public:
  explicit RealFiles(WorkerSettings settings) : settings_(std::move(settings)) {}

  Result<ReadBlob> open_blob(const std::string& path) override {
    auto opened = open_file(path, O_RDONLY);
    if (!opened) return opened.error();
    const auto file = std::make_shared<Descriptor>(std::move(*opened));
    return ReadBlob{[file](std::uint64_t offset, std::size_t length) {
      return read_at(file->get(), offset, length);
    }};
  }

  Result<std::string> spool(const Canvas& canvas, const std::string& name) override {
    ::mkdir(settings_.spool.c_str(), 0700);
    std::string path = settings_.spool + "/" + name;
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

  Result<> paint(const Canvas& canvas, const Tone& tone, const std::string& path,
                 const std::string& user) override {
    if (const Result<> allowed = settings_.users.may_touch_files(user); !allowed) {
      return failure("the member cannot write {}: {}", path, allowed.error().message);
    }
    if (settings_.users.is_other(user)) return paint_by_deputy(canvas, tone, path, user, settings_);
    return write_picture(canvas, tone, path);
  }

 private:
  WorkerSettings settings_;
};

}  // namespace

std::unique_ptr<EaselFiles> EaselFiles::in(const WorkerSettings& settings) {
  return std::make_unique<RealFiles>(settings);
}

}  // namespace mesh
