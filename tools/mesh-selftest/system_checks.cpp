// The running member, and what the kernel, systemd and the GPU driver allow one.
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/timex.h>

#include <filesystem>
#include <map>
#include <sstream>

#include "base/files.hpp"
#include "base/units.hpp"
#include "base/user_name.hpp"
#include "exec/delegated_cgroup.hpp"
#include "fleet/host.hpp"
#include "gpu/cuda_api.hpp"
#include "gpu/discovery.hpp"
#include "gpu/driver.hpp"
#include "gpu/scout.hpp"
#include "host_checks.hpp"
#include "settings.hpp"
#include "show/text.hpp"

namespace mesh::selftest {
namespace {

/// Empty if it cannot be read.
std::string system_file(const std::string& path) {
  const auto text = read_file(path, std::size_t{1} << 20U);
  return text ? *text : "";
}

std::vector<std::filesystem::path> entries_in(const std::string& folder) {
  std::error_code missing;
  return {std::filesystem::directory_iterator(folder, missing), {}};
}

std::string members_file(const msg::Status& member, std::string_view name) {
  return system_file(fmt::format("/proc/{}/{}", member.pid, name));
}

/// A member raises its soft limit to this.
std::uint64_t hard_descriptor_limit(const msg::Status* member) {
  constexpr std::string_view label = "Max open files";
  const std::string limits = member == nullptr ? "" : members_file(*member, "limits");
  if (const std::size_t at = limits.find(label); at != std::string::npos) {
    std::istringstream line(limits.substr(at + label.size()));
    if (std::uint64_t soft = 0, hard = 0; line >> soft >> hard) return hard;
  }
  rlimit own{};
  ::getrlimit(RLIMIT_NOFILE, &own);
  return own.rlim_max;
}

/// The last setting wins, and a drop-in hides those of its name in the folders before its own.
std::map<std::string, std::string> logind_settings() {
  std::map<std::string, std::string> files{{"", "/etc/systemd/logind.conf"}};
  for (const std::string top : {"/usr/lib", "/run", "/etc"}) {
    for (const auto& path : entries_in(top + "/systemd/logind.conf.d")) {
      if (path.extension() == ".conf") files[path.filename()] = path;
    }
  }
  std::map<std::string, std::string> values{{"KillExcludeUsers", "root"}};
  for (const auto& [name, path] : files) {
    std::istringstream lines(system_file(path));
    for (std::string key; std::getline(lines, key);) {
      const std::size_t equals = key.find('=');
      if (equals == std::string::npos) continue;
      values[std::string{cli::trimmed(key.substr(0, equals))}] =
          cli::trimmed(key.substr(equals + 1));
    }
  }
  return values;
}

bool has_nvidia_card() {
  const auto devices = entries_in("/sys/bus/pci/devices");
  return std::any_of(devices.begin(), devices.end(), [](const std::filesystem::path& device) {
    return system_file(device / "vendor").starts_with("0x10de") &&
           system_file(device / "class").starts_with("0x03");
  });
}

}  // namespace

Verdict check_member(const Subject& subject) {
  if (!subject.status) return skipped("none runs, so these checks are for one started from here");
  const Result<msg::Status>& status = *subject.status;
  if (!status) return failed(status.error().message, "see its log, and start it again");
  const std::string runs = fmt::format("{} runs as process {}", status->self, status->pid);
  if (status->leader.empty()) {
    return warned(runs + ", and its fleet has no leader",
                  "start most of the voters that `mesh members` lists, and see that they connect");
  }
  if (!status->warnings.empty()) {
    return warned(fmt::format("{}, and warns: {}", runs, cli::joined(status->warnings, "; ")),
                  "do as it says; `mesh status` shows when the warning has gone");
  }
  return passed(fmt::format("{}, and {} leads", runs, status->leader));
}

Verdict check_offer(const Subject& subject) {
  const msg::Host host = discover_host();
  const msg::MemberFlags& flags = subject.flags;
  const std::string usable = fmt::format(
      "this shell may use {} and {}", cli::counted(host.cpus, "CPU"), format_size(host.mem_bytes));
  if (flags.mem_bytes > 0 && static_cast<std::uint64_t>(flags.mem_bytes) > host.mem_bytes) {
    return warned(fmt::format("{}, but --mem offers {}, so the kernel may kill items", usable,
                              format_size(static_cast<std::uint64_t>(flags.mem_bytes))),
                  "give a smaller --mem, or --mem auto");
  }
  if (flags.cpus > host.cpus) {
    return warned(fmt::format("{}, but --cpus offers {}, so items share them", usable, flags.cpus),
                  "give a smaller --cpus, or --cpus auto");
  }
  return passed(usable);
}

Verdict check_cgroups(const Subject& subject) {
  const std::string watching =
      ", so --mem is enforced by watching, and an item can pass it briefly";
  const std::string fix =
      "on a host with cgroup v2, start the member from mesh's systemd unit, or with `systemd-run "
      "--user --scope -p Delegate=yes mesh-node`";
  if (const msg::Status* member = subject.member()) {
    const std::string groups = members_file(*member, "cgroup");
    if (groups.empty()) return skipped("this user cannot see the member's process");
    if (groups.find("/mesh-member\n") != std::string::npos) {
      return passed("the member enforces --mem by cgroup");
    }
    return warned("the member has no cgroup of its own" + watching, fix);
  }
  const auto group = delegated_cgroup();
  if (!group) return warned(group.error().message + watching, fix);
  return passed(fmt::format("a member that is alone in {} enforces --mem by cgroup", *group));
}

Verdict check_descriptors(const Subject& subject) {
  const std::uint64_t limit = hard_descriptor_limit(subject.member());
  const std::string detail = fmt::format("a member may open {} files", limit);
  const std::string fix =
      "raise the hard limit to 65536: `nofile` in /etc/security/limits.conf, or LimitNOFILE= in "
      "its systemd unit";
  if (limit < host_bounds.least_descriptors) return failed(detail + ", too few to work", fix);
  if (limit < host_bounds.ample_descriptors) {
    return warned(detail + ", and needs one for each worker, peer and client", fix);
  }
  return passed(detail);
}

Verdict check_clock(const Subject& subject) {
  const std::string fix = "run `timedatectl set-ntp true`, or start chrony";
  struct stat written {};
  if (::stat(subject.place().folder.identity().c_str(), &written) == 0) {
    const Duration behind = (written.st_mtime - ::time(nullptr)) * 1s;
    if (behind > host_bounds.clock_slack) {
      return warned(
          fmt::format("the clock is {} behind the member's last start", format_duration(behind)),
          fix);
    }
  }
  timex state{};
  if (::adjtimex(&state) < 0) return skipped(system_failure("cannot ask the kernel").message);
  if ((state.status & STA_UNSYNC) == 0) return passed("it is synchronised");
  return warned("it is not synchronised, and tokens and deadlines go by members' clocks", fix);
}

Verdict check_logout(const Subject& subject) {
  const msg::Status* member = subject.member();
  if (member != nullptr && members_file(*member, "cgroup").find("/session-") == std::string::npos) {
    return passed("the member belongs to no login session");
  }
  auto logind = logind_settings();
  const auto names_user = [&](const std::string& key) {
    return (" " + logind[key] + " ").find(" " + own_user_name() + " ") != std::string::npos;
  };
  const std::string& kills = logind["KillUserProcesses"];
  const bool all = kills == "yes" || kills == "true" || kills == "on" || kills == "1";
  if (names_user("KillExcludeUsers") ||
      !(logind["KillOnlyUsers"].empty() ? all : names_user("KillOnlyUsers"))) {
    return passed("nothing is set to kill this user's processes at logout");
  }
  return warned("systemd kills this user's processes at logout, also those of `mesh up`",
                "run `loginctl enable-linger` and start the member from mesh's user unit, or set "
                "KillUserProcesses=no in logind.conf");
}

Verdict check_driver(const Subject& subject) {
  const std::string& list = subject.flags.gpus;
  if (list == "none") return skipped("--gpus is none");
  msg::Host host;
  const auto found =
      gpu::discover(host, {.helper = cli::beside_this_executable("mesh-worker"), .list = list});
  if (!found) return failed(found.error().message, "give --gpus another list, or auto");
  if (!host.gpus.empty()) {
    return passed(fmt::format("{} ({}), with a driver for CUDA {}; `mesh selftest gpu` tests one",
                              cli::counted(host.gpus.size(), "card"), host.gpus.front().model,
                              gpu::version_text(host.cuda_version)));
  }
  const bool has_driver = gpu::is_installed(gpu::cuda::library);
  if (!has_driver && list.empty() && !has_nvidia_card()) return passed("no card and no driver");
  const std::string fix =
      fmt::format("{} until `nvidia-smi` lists the cards, or give --gpus none",
                  has_driver ? "reinstall the driver, reboot or unset CUDA_VISIBLE_DEVICES"
                             : "install NVIDIA's driver and reboot");
  // Without cards a member still runs all else, so only one that was told to offer them is at
  // fault.
  return list.empty() ? warned(host.no_gpus, fix) : failed(host.no_gpus, fix);
}

}  // namespace mesh::selftest
