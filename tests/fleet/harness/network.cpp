// Makes the namespaces, and runs ip and nft inside them.
#include "harness/network.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <stdexcept>

namespace mesh::test {
namespace {

/// An ordinary user's PATH may lack the folders of ip and nft.
const std::string script_start = "set -e; PATH=$PATH:/usr/sbin:/sbin\n";
const std::string add_filter =
    "nft 'add table ip faults; add chain ip faults cuts { type filter hook input priority 0; }'";

Descriptor new_namespace() {
  Process maker({.argv = {"unshare", "--net", "sh", "-c", "echo made; exec sleep 600"}});
  eventually("a namespace is made", [&] { return !maker.out().empty() || !maker.running(); });
  Descriptor space(
      ::open(fmt::format("/proc/{}/ns/net", maker.pid()).c_str(), O_RDONLY | O_CLOEXEC));
  if (!space || !maker.running()) throw std::runtime_error("no namespace: " + maker.err());
  return space;
}

std::string path_of(const Descriptor& space) {
  return fmt::format("/proc/{}/fd/{}", ::getpid(), space.get());
}

Words inside(const Descriptor& space) {
  return {"nsenter", "--net=" + path_of(space)};
}

std::string run_inside(const Descriptor& space, const std::string& script) {
  Ended ended = run({.argv = inside(space) + Words{"sh", "-c", script_start + script}});
  if (ended.code != 0) throw std::runtime_error(fmt::format("{}\nfailed: {}", script, ended.err));
  return std::move(ended.out);
}

std::string hardware_address(std::size_t host_number) {
  return fmt::format("02:00:00:00:00:{:02x}", host_number);
}

/// wirefilter and vde_switch end with their input, so each gets a pipe that nobody closes.
Launch with_endless_input(const Descriptor& space, const std::string& pipe, const Words& command) {
  return {.argv = inside(space) +
                  Words{"sh", "-c", script_start + R"(mkfifo "$0"; exec "$@" <>"$0")", pipe} +
                  command};
}

}  // namespace

std::string why_no_namespaces() {
  const Ended probe = run({.argv = {"unshare", "--net", "--mount", "--uts", "--pid", "--fork",
                                    "--mount-proc", "sh", "-c",
                                    script_start +
                                        "ip link add bridge0 type bridge\n"
                                        "ip link add near type veth peer name far\n"
                                        "mount -t tmpfs probe /tmp\n" +
                                        add_filter}});
  return probe.code == 0 ? "" : fmt::format("exit code {}: {}", probe.code, probe.err);
}

std::string why_no_delay() {
  const Ended probe = run(
      {.argv = {"unshare", "--net", "sh", "-c", script_start + "ip tuntap add probe mode tap"}});
  return probe.code == 0 ? "" : fmt::format("exit code {}: {}", probe.code, probe.err);
}

Network::Network() : bridge_space_(new_namespace()) {
  run_inside(bridge_space_, "ip link add bridge0 up type bridge");
}

void Network::add_host(const std::string& name) {
  const std::size_t number = hosts_.size() + 1;
  Host host{new_namespace(), fmt::format("10.0.0.{}", number), number};
  run_inside(bridge_space_, fmt::format("ip link add port{0} type veth peer name eth0 netns {1}\n"
                                        "ip link set port{0} master bridge0 up",
                                        number, path_of(host.space)));
  run_inside(host.space, fmt::format("ip address add {}/24 dev eth0\n"
                                     "ip link set eth0 address {} up; ip link set lo up\n{}",
                                     host.address, hardware_address(number), add_filter));
  hosts_.emplace(name, std::move(host));
}

Words Network::on(const std::string& host) const {
  return inside(hosts_.at(host).space);
}

// Packets are dropped where they arrive, since a sender would be told of a drop on its own host.
void Network::cut(const std::string& from, const std::string& to) {
  run_inside(hosts_.at(to).space,
             fmt::format("nft add rule ip faults cuts ip saddr {} drop", address(from)));
}

std::size_t Network::cut_connections(const std::string& from, const std::string& to) {
  const std::string script = "peer=" + address(from) + R"(
    ss -Htn state established dst $peer | while read -r _ _ near far; do
      nft add rule ip faults cuts ip saddr $peer tcp sport ${far##*:} tcp dport ${near##*:} drop
      echo $far
    done)";
  return lines_of(run_inside(hosts_.at(to).space, script)).size();
}

void Network::heal() {
  for (const auto& [name, host] : hosts_) run_inside(host.space, "nft flush chain ip faults cuts");
}

void Network::pin_neighbours() {
  std::string script = "ip -batch - <<END\n";
  for (const auto& [name, host] : hosts_) {
    script += fmt::format("neighbour replace {} lladdr {} dev eth0 nud permanent\n", host.address,
                          hardware_address(host.number));
  }
  script += "END";
  for (const auto& [name, host] : hosts_) run_inside(host.space, script);
}

// Not every kernel has netem. So the host's port moves to a bridge of its own, and wirefilter
// carries frames between a tap on that bridge and a tap on the common one.
void Network::delay(const std::string& host, Duration each_way, const std::string& folder) {
  const std::size_t number = hosts_.at(host).number;
  run_inside(bridge_space_, fmt::format("ip link add side{0} up type bridge\n"
                                        "ip tuntap add near{0} mode tap\n"
                                        "ip tuntap add far{0} mode tap\n"
                                        "ip link set near{0} master side{0} up\n"
                                        "ip link set far{0} master bridge0 up\n"
                                        "ip link set port{0} master side{0}",
                                        number));
  const auto start_wire = [&](const std::string& tap, const Words& command) {
    Process& wire = wires_.emplace_back(
        with_endless_input(bridge_space_, fmt::format("{}/{}.input", folder, tap), command));
    eventually(command.front() + " holds its tap", [&] {
      if (!wire.running()) throw std::runtime_error(command.front() + " ended: " + wire.err());
      return run_inside(bridge_space_, "ip link show " + tap).find("LOWER_UP") != std::string::npos;
    });
  };
  const std::string hub = fmt::format("{}/hub{}", folder, number);
  const std::string near = fmt::format("near{}", number);
  const std::string far = fmt::format("far{}", number);
  start_wire(near, {"vde_switch", "--hub", "--tap", near, "--sock", hub});
  eventually("the hub listens", [&] { return ::access((hub + "/ctl").c_str(), F_OK) == 0; });
  start_wire(far, {"wirefilter", "-v", fmt::format("{}:tap://{}", hub, far), "-d",
                   std::to_string(to_ms(each_way))});
}

std::vector<Duration> Network::round_trips(const std::string& from, const std::string& to) const {
  constexpr std::string_view field = "minrtt:";
  std::vector<Duration> least;
  for (const std::string& line : lines_of(
           run_inside(hosts_.at(from).space, "ss -Htni state established dst " + address(to)))) {
    const auto at = line.find(field);
    if (at == std::string::npos) continue;
    least.push_back(from_seconds(std::stod(line.substr(at + field.size())) / 1e3));
  }
  return least;
}

}  // namespace mesh::test
