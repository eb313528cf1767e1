// Loads a plugin, and turns the advisor's questions into calls of its C functions.
#include "plugin.hpp"

#include <dlfcn.h>
#include <mesh/plugin.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>

#include <array>

#include "exec/shared_object.hpp"
#include "keeper.hpp"
#include "user.hpp"

namespace mesh::worker {
namespace {

constexpr const char* entry_point = "mesh_plugin_entry";
constexpr std::string_view advice = "build it against mesh/plugin.h with -shared -fPIC";
/// The kernel's own number for `nobody`, on a host that has no such account.
constexpr uid_t overflow_id = 65534;
constexpr std::size_t max_text_bytes = 512;
constexpr std::size_t copy_step_bytes = std::size_t{1} << 20U;
constexpr double thousand = 1000;

using Text = std::array<char, max_text_bytes + 1>;

/// Whatever the plugin has left in it.
std::string text_in(const Text& text) {
  return {text.data(), ::strnlen(text.data(), max_text_bytes)};
}

/// The blob may be closed to the user that this process is about to become.
Result<Descriptor> copy_of(const std::string& path) {
  const auto object = open_shared_object(path, advice);
  if (!object) return object.error();
  if (object->elf.lacks_symbol(entry_point)) {
    return no_entry_point(object->elf, "it", entry_point, advice);
  }
  Descriptor copy(::memfd_create("mesh-plugin", MFD_CLOEXEC));
  off_t offset = 0;
  ssize_t sent = copy ? 1 : -1;
  while (sent > 0) sent = ::sendfile(copy.get(), object->file.get(), &offset, copy_step_bytes);
  if (sent < 0) return system_failure("cannot copy it");
  return copy;
}

Result<> give_up_privileges() {
  if (::geteuid() == 0) {
    const passwd* nobody = ::getpwnam("nobody");
    const uid_t user = nobody == nullptr || nobody->pw_uid == 0 ? overflow_id : nobody->pw_uid;
    const gid_t group = nobody == nullptr || nobody->pw_gid == 0 ? overflow_id : nobody->pw_gid;
    if (const auto dropped = drop_rights("nobody", user, group, {}); !dropped) {
      return failure("it must not run as root: {}", dropped.error().message);
    }
  }
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || ::chdir("/") != 0) {
    return system_failure("cannot confine it");
  }
  ::clearenv();
  ::setenv("PATH", "/usr/bin:/bin", 1);
  return {};
}

std::vector<mesh_amount> amounts_of(const std::vector<msg::Amount>& amounts) {
  std::vector<mesh_amount> all;
  all.reserve(amounts.size());
  for (const msg::Amount& one : amounts) {
    all.push_back({one.name.c_str(), static_cast<double>(one.millis) / thousand});
  }
  return all;
}

class LoadedPlugin {
 public:
  Result<> load(const Descriptor& file, const msg::PluginStart& start) {
    const std::string path = fmt::format("/proc/self/fd/{}", file.get());
    void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library == nullptr ? nullptr : ::dlsym(library, entry_point);
    if (entry == nullptr) {
      const std::string_view why = ::dlerror();
      return failure("{}", why.starts_with(path + ": ") ? why.substr(path.size() + 2) : why);
    }
    const mesh_plugin* given = reinterpret_cast<decltype(&mesh_plugin_entry)>(entry)();
    if (given == nullptr) return failure("its {} returned null", entry_point);
    std::memcpy(&plugin_, given, std::min(given->size, sizeof plugin_));
    if (plugin_.abi_version != MESH_PLUGIN_ABI_VERSION) {
      return failure(
          "it has ABI version {} and this mesh has {}; build it with this mesh's headers",
          plugin_.abi_version, MESH_PLUGIN_ABI_VERSION);
    }
    if (plugin_.judge == nullptr) return failure("its mesh_plugin has no judge function");
    return set_up(start);
  }

  msg::PluginAnswer judge(const msg::JobSpec& spec, const msg::PluginMembers& all) const {
    const std::vector<mesh_amount> resources = amounts_of(spec.resources);
    const mesh_request request{.size = sizeof(mesh_request),
                               .user = spec.user.c_str(),
                               .project = spec.project.c_str(),
                               .queue = spec.queue.c_str(),
                               .cpus = spec.cpus,
                               .mem_bytes = spec.mem_bytes,
                               .gpus = spec.gpu_millis / thousand,
                               .gpu_mem_bytes = spec.gpu_mem_bytes,
                               .resources = resources.data(),
                               .resource_count = resources.size()};
    msg::PluginAnswer answer;
    for (const msg::MemberView& member : all.members) {
      answer.verdicts.push_back(judge(request, member));
    }
    return answer;
  }

 private:
  Result<> set_up(const msg::PluginStart& start) {
    if (plugin_.setup == nullptr) return {};
    Text error{};
    const mesh_plugin_setup setup{.size = sizeof(mesh_plugin_setup),
                                  .name = start.name.c_str(),
                                  .text = start.setup.c_str(),
                                  .error = error.data(),
                                  .error_size = max_text_bytes};
    const int code = plugin_.setup(&setup, &state_);
    if (code == 0) return {};
    return failure("its setup failed: {}",
                   error[0] == '\0' ? fmt::format("it returned {}", code) : text_in(error));
  }

  msg::PluginVerdict judge(const mesh_request& request, const msg::MemberView& view) const {
    const msg::MemberRecord& record = view.record.at(0);
    const msg::Host& host = record.host.at(0);
    const msg::Load load = view.load.empty() ? msg::Load{} : view.load.front();
    std::vector<const char*> labels;
    labels.reserve(host.labels.size());
    for (const std::string& label : host.labels) labels.push_back(label.c_str());
    const std::vector<mesh_amount> resources = amounts_of(host.resources);
    const mesh_member member{.size = sizeof(mesh_member),
                             .name = record.name.c_str(),
                             .hostname = host.hostname.c_str(),
                             .arch = host.arch.c_str(),
                             .labels = labels.data(),
                             .label_count = labels.size(),
                             .cpus = host.cpus,
                             .mem_bytes = host.mem_bytes,
                             .gpus = static_cast<std::uint32_t>(host.gpus.size()),
                             .resources = resources.data(),
                             .resource_count = resources.size(),
                             .cpu_use = load.cpu_use,
                             .cpu_foreign = load.cpu_foreign,
                             .cpu_pressure = load.cpu_pressure,
                             .mem_pressure = load.mem_pressure,
                             .gpu_use = load.gpu_share,
                             .mem_free_bytes = load.mem_free_bytes,
                             .disk_free_bytes = load.disk_free_bytes,
                             .owner_busy = load.busy ? 1 : 0};
    Text reason{};
    mesh_verdict verdict{
        .size = sizeof(mesh_verdict), .reason = reason.data(), .reason_size = max_text_bytes};
    const int answer = plugin_.judge(state_, &request, &member, &verdict);
    return {.answer = answer,
            .score = verdict.score,
            .reason = answer == MESH_REJECT ? text_in(reason) : ""};
  }

  mesh_plugin plugin_{};
  void* state_ = nullptr;
};

}  // namespace

void serve_plugin(Assignment& task, const msg::PluginStart& start) {
  const auto require = [&](const auto& result) {
    if (!result) task.channel.refuse(msg::Refusal::unusable, result.error().message);
  };
  const Result<Descriptor> file = copy_of(start.path);
  require(file);
  require(give_up_privileges());
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  fork_under_keeper(task, "plugin " + start.name);

  LoadedPlugin plugin;
  require(plugin.load(*file, start));
  task.channel.send(msg::PluginReady{});
  msg::PluginMembers members;
  while (true) {
    const Payload payload = task.channel.await().payload;
    if (auto given = payload.as<msg::PluginMembers>()) {
      members = std::move(*given);
    } else if (const auto question = payload.as<msg::PluginQuestion>()) {
      task.channel.send(plugin.judge(question->request.at(0), members));
    }
  }
}

}  // namespace mesh::worker
