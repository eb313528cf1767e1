// Reads output by its offset, sets stray folders aside, and bounds the output that is kept.
#include "exec/service_disk.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/log.hpp"
#include "exec/member_users.hpp"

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
    const auto file = open_left_file(kept.paths.back(), O_RDONLY);
    struct stat status {};
    if (!file || ::flock(file->get(), LOCK_EX | LOCK_NB) != 0) kept.live = true;
    if (file && ::fstat(file->get(), &status) == 0) {
      kept.bytes += static_cast<std::uint64_t>(status.st_size);
    }
  }
  return instances;
}

/// One that is empty, or that never arrived whole, holds nothing to keep.
void sweep_folder(const ServiceFiles& files, msg::InstanceId id) {
  const auto lock = files.try_lock(id);
  if (!lock || !*lock) return;
  if (const Result<> removed = files.remove(files.partial_folder(id)); !removed) {
    log::warning("{}", removed.error().message);
  }
  if (::rmdir(files.folder(id).c_str()) != 0 && errno != ENOENT) {
    if (const auto path = files.set_aside(id)) {
      log::warning("the folder of a service that no longer runs here is now {}", *path);
    } else {
      log::warning("{}", path.error().message);
    }
  }
  files.remove_lock(id);
}

void sweep_folders(const ServiceFiles& files, const msg::SweepFolders& sweep) {
  std::set<msg::InstanceId> strays;
  for (const std::string& name : names_in(files.folders())) {
    const msg::InstanceId id{leading_number(name)};
    if (id != msg::InstanceId::none && id <= sweep.through) strays.insert(id);
  }
  for (const msg::InstanceId id : sweep.keep) strays.erase(id);
  if (strays.empty() || !files.prepare()) return;
  for (const msg::InstanceId id : strays) sweep_folder(files, id);
}

ServiceFiles services_of(const UserFolder& user) {
  return ServiceFiles{user.services(), true};
}

}  // namespace

void ServiceDisk::receive(const Envelope& mail, Context& context) {
  if (const auto query = mail.payload.as<msg::ServiceOutputQuery>()) {
    const auto output = read(*query);
    context.reply(output ? Payload{*output} : Payload{output.error()});
  } else if (const auto folders = mail.payload.as<msg::SweepFolders>()) {
    sweep_folders(files_, *folders);
    for (const auto& user : user_folders_in(users_)) sweep_folders(services_of(user), *folders);
  } else if (mail.payload.is<msg::Start>() || mail.payload.is<msg::Tick>()) {
    prune_output(files_);
    for (const UserFolder& user : user_folders_in(users_)) {
      prune_output(services_of(user));
      prune_notes(user);
    }
    context.after(settings_.prune_period, msg::Tick{});
  }
}

/// By root's own note, since any user can make a file with the name of another's output.
ServiceFiles ServiceDisk::files_of(msg::InstanceId instance) const {
  for (const UserFolder& user : user_folders_in(users_)) {
    const std::string note = fmt::format("{}/{}", user.instances(), raw(instance));
    if (::access(note.c_str(), F_OK) == 0) return services_of(user);
  }
  return files_;
}

Result<msg::ServiceOutput> ServiceDisk::read(const msg::ServiceOutputQuery& query) const {
  const std::uint64_t segment_bytes = settings_.output_segment_bytes;
  const ServiceFiles files = files_of(query.instance);
  const auto open = [&](std::uint64_t number) {
    auto file = open_left_file(files.segment(query.instance, query.stream, number), O_RDONLY);
    return file ? std::move(*file) : Descriptor{};
  };
  std::uint64_t offset = query.offset;
  Descriptor file = open(offset / segment_bytes);
  if (!file && errno != ENOENT) return system_failure("cannot open the service's output");
  if (!file) {
    for (const std::uint64_t number : files.segments(query.instance, query.stream)) {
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

void ServiceDisk::prune_output(const ServiceFiles& files) const {
  std::size_t instances = 0;
  std::uint64_t bytes = 0;
  for (const auto& [instance, kept] : survey_output(files.output())) {
    if (kept.live) continue;
    bytes += kept.bytes;
    if (++instances <= settings_.kept_instances && bytes <= settings_.kept_bytes) continue;
    for (const std::string& path : kept.paths) ::unlink(path.c_str());
  }
}

/// A note goes with its instance's output. A new one may be a little ahead of that.
void ServiceDisk::prune_notes(const UserFolder& user) const {
  std::set<std::uint64_t> printed;
  for (const std::string& name : names_in(services_of(user).output())) {
    printed.insert(leading_number(name));
  }
  for (const std::string& name : names_in(user.instances())) {
    const std::string path = fmt::format("{}/{}", user.instances(), name);
    struct stat status {};
    if (printed.contains(leading_number(name)) || ::stat(path.c_str(), &status) != 0) continue;
    if ((std::time(nullptr) - status.st_mtime) * 1s > settings_.prune_period)
      ::unlink(path.c_str());
  }
}

}  // namespace mesh
