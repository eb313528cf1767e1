// Reads output by its offset, sets stray folders aside, and bounds the output that is kept.
#include "exec/service_disk.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/log.hpp"

namespace mesh {
namespace {

constexpr std::size_t page_bytes = std::size_t{256} << 10U;

struct KeptOutput {
  std::vector<std::string> paths;
  std::uint64_t bytes = 0;
  /// A worker holds a lock on the segments that it writes.
  bool live = false;
};

/// Newest first.
std::map<std::uint64_t, KeptOutput, std::greater<>> survey_output(const std::string& folder) {
  std::map<std::uint64_t, KeptOutput, std::greater<>> instances;
  for (const std::string& name : names_in(folder)) {
    if (leading_number(name) == 0) continue;
    KeptOutput& kept = instances[leading_number(name)];
    kept.paths.push_back(fmt::format("{}/{}", folder, name));
    const auto file = open_file(kept.paths.back(), O_RDONLY);
    struct stat status {};
    if (!file || ::flock(file->get(), LOCK_EX | LOCK_NB) != 0) kept.live = true;
    if (file && ::fstat(file->get(), &status) == 0) {
      kept.bytes += static_cast<std::uint64_t>(status.st_size);
    }
  }
  return instances;
}

}  // namespace

void ServiceDisk::receive(const Envelope& mail, Context& context) {
  if (const auto query = mail.payload.as<msg::ServiceOutputQuery>()) {
    const auto output = read(*query);
    context.reply(output ? Payload{*output} : Payload{output.error()});
  } else if (const auto folders = mail.payload.as<msg::SweepFolders>()) {
    sweep(*folders);
  } else if (mail.payload.is<msg::Start>() || mail.payload.is<msg::Tick>()) {
    prune_output();
    context.after(settings_.prune_period, msg::Tick{});
  }
}

Result<msg::ServiceOutput> ServiceDisk::read(const msg::ServiceOutputQuery& query) const {
  const std::uint64_t segment_bytes = settings_.output_segment_bytes;
  const auto open = [&](std::uint64_t number) {
    const std::string path = files_.segment(query.instance, query.stream, number);
    return Descriptor{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  };
  std::uint64_t offset = query.offset;
  Descriptor file = open(offset / segment_bytes);
  if (!file && errno != ENOENT) return system_failure("cannot open the service's output");
  if (!file) {
    for (const std::uint64_t number : files_.segments(query.instance, query.stream)) {
      if (file || number <= query.offset / segment_bytes) continue;
      file = open(number);
      if (file) offset = number * segment_bytes;
    }
  }
  if (!file) return msg::ServiceOutput{.offset = offset};
  auto bytes = read_at(file.get(), offset % segment_bytes, page_bytes);
  if (!bytes) return bytes.error();
  return msg::ServiceOutput{.offset = offset, .bytes = std::move(*bytes)};
}

void ServiceDisk::sweep(const msg::SweepFolders& sweep) const {
  std::set<msg::InstanceId> strays;
  for (const std::string& name : names_in(files_.folders())) {
    const msg::InstanceId id{leading_number(name)};
    if (id != msg::InstanceId::none && id <= sweep.through) strays.insert(id);
  }
  for (const msg::InstanceId id : sweep.keep) strays.erase(id);
  if (strays.empty() || !files_.prepare()) return;
  for (const msg::InstanceId id : strays) sweep_folder(id);
}

/// One that is empty, or that never arrived whole, holds nothing to keep.
void ServiceDisk::sweep_folder(msg::InstanceId id) const {
  const auto lock = files_.try_lock(id);
  if (!lock || !*lock) return;
  if (const Result<> removed = remove_tree(files_.partial_folder(id)); !removed) {
    log::warning("{}", removed.error().message);
  }
  if (::rmdir(files_.folder(id).c_str()) != 0 && errno != ENOENT) {
    if (const auto path = files_.set_aside(id)) {
      log::warning("the folder of a service that no longer runs here is now {}", *path);
    } else {
      log::warning("{}", path.error().message);
    }
  }
  files_.remove_lock(id);
}

void ServiceDisk::prune_output() const {
  std::size_t instances = 0;
  std::uint64_t bytes = 0;
  for (const auto& [instance, kept] : survey_output(files_.output())) {
    if (kept.live) continue;
    bytes += kept.bytes;
    if (++instances <= settings_.kept_instances && bytes <= settings_.kept_bytes) continue;
    for (const std::string& path : kept.paths) ::unlink(path.c_str());
  }
}

}  // namespace mesh
