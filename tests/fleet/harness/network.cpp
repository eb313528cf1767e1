// Makes the namespaces, and runs ip and nft inside them.
#include "harness/network.hpp"

#include <fcntl.h>
#include <fmt/core.h>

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

Network::Network() : bridge_space_(new_namespace()) {
  run_inside(bridge_space_, "ip link add bridge0 up type bridge");
}

void Network::add_host(const std::string& name) {
  const std::size_t number = hosts_.size() + 1;
  Host host{new_namespace(), fmt::format("10.0.0.{}", number)};
  run_inside(bridge_space_, fmt::format("ip link add port{0} type veth peer name eth0 netns {1}\n"
                                        "ip link set port{0} master bridge0 up",
                                        number, path_of(host.space)));
  run_inside(host.space, fmt::format("ip address add {}/24 dev eth0\n"
                                     "ip link set eth0 up; ip link set lo up\n{}",
                                     host.address, add_filter));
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

}  // namespace mesh::test
