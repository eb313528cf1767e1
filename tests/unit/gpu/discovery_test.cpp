// Which cards a member finds, and what it learns of their use.
#include "gpu/discovery.hpp"

#include <sys/stat.h>

#include "gpu/gauge.hpp"
#include "gpu/strangers.hpp"
#include "rig.hpp"

namespace mesh::test {
namespace {

using Names = std::vector<std::string>;

msg::Host found(const std::string& list = "", Duration patience = 60s) {
  msg::Host host;
  const auto done = gpu::discover(host, {MESH_WORKER, list, patience});
  if (!done) FAIL(done.error().message);
  return host;
}

Names uuids(const msg::Host& host) {
  Names all;
  for (const msg::Gpu& card : host.gpus) all.push_back(card.uuid);
  return all;
}

std::string complaint(const std::string& list) {
  msg::Host host;
  const Error error = trouble_of(gpu::discover(host, {MESH_WORKER, list}));
  CHECK(error.fault == Fault::bad_input);
  return error.message;
}

TEST_CASE("a card is described as its driver describes it") {
  const Rig rig({{"capability", "86"}, {"driver", "12040"}, {"memory", "1000000"}});
  const msg::Host host = found();
  CHECK(host.cuda_version == 12040);
  CHECK(host.no_gpus.empty());
  REQUIRE(host.gpus.size() == 1);
  CHECK(host.gpus[0] == msg::Gpu{.model = "Test Double",
                                 .mem_bytes = 1000000,
                                 .uuid = FakeGpus::uuid(0),
                                 .capability = 86,
                                 .multiprocessors = 2,
                                 .threads_per_block = 1024,
                                 .threads_per_multiprocessor = 1024,
                                 .shared_bytes_per_block = 49152});
}

TEST_CASE("--gpus chooses among the cards that CUDA_VISIBLE_DEVICES shows") {
  const Rig rig(FakeGpus::Values{{"cards", "4"}});
  ::setenv("CUDA_VISIBLE_DEVICES", "2,3", 1);
  CHECK(uuids(found("all")) == Names{FakeGpus::uuid(2), FakeGpus::uuid(3)});
  CHECK(uuids(found("1")) == Names{FakeGpus::uuid(3)});
  CHECK(uuids(found("GPU-fa4e0003,0")) == Names{FakeGpus::uuid(3), FakeGpus::uuid(2)});
  const msg::Host none = found("none");
  CHECK(none.gpus.empty());
  CHECK(says(none.no_gpus, "--gpus none"));
  CHECK(none.cuda_version == 13000);

  CHECK(says(complaint("2"), "2 names no visible card; choose among 0 (" + FakeGpus::uuid(2)));
  CHECK(says(complaint(FakeGpus::uuid(0)), "names no visible card"));
  CHECK(says(complaint("GPU-fa4e"), "more than one card"));
  CHECK(says(complaint("0," + FakeGpus::uuid(2)), "twice"));
  for (const char* junk : {"0,", "-1", "first", "0,all"}) CHECK(says(complaint(junk), "neither"));

  ::setenv("CUDA_VISIBLE_DEVICES", "", 1);
  CHECK(says(found().no_gpus, "no card with CUDA_VISIBLE_DEVICES="));
}

TEST_CASE("a driver that fails, crashes or hangs leaves a host without cards, and the reason") {
  Rig rig(FakeGpus::Values{{"init", "803"}});
  const msg::Host host = found("0");
  CHECK(host.gpus.empty());
  CHECK(host.cuda_version == 0);
  CHECK(says(host.no_gpus, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"));
  rig.gpus.set("init", "crash");
  CHECK(says(found().no_gpus, "crashed"));
  rig.gpus.set("init", "hang");
  CHECK(says(found("", 100ms).no_gpus, "did not answer in 100ms"));
}

TEST_CASE("a library is known to be there without loading it") {
  CHECK(gpu::is_installed("libcuda.so.1"));
  CHECK(gpu::is_installed("libm.so.6"));
  CHECK(!gpu::is_installed("libnot-a-driver.so.1"));
}

TEST_CASE("somebody who computes on a card is foreign, and a display server is not") {
  Rig rig({{"cards", "2"}, {"use", "40"}, {"memory", "1600"}, {"graphics", "0,1"}});
  gpu::Gauge gauge(MESH_WORKER, {FakeGpus::uuid(1), FakeGpus::uuid(0)}, {.patience = 60s});
  const msg::GpuLoad free{.use = 0.4, .mem_free_bytes = 1500};
  CHECK(gauge.sample() == std::vector{free, free});
  const gpu::Card card = must(gpu::Card::open(FakeGpus::uuid(1)));
  const auto loads = gauge.sample();
  CHECK(loads[0].foreign);
  CHECK(!loads[1].foreign);
}

TEST_CASE("while NVML hangs or crashes the load is unknown, and afterwards known again") {
  Rig rig;
  gpu::Gauge gauge(MESH_WORKER, {FakeGpus::uuid(0)}, {.patience = 10ms, .silence = 500ms});
  for (const char* trouble : {"hang", "crash", "999"}) {
    rig.gpus.set("nvml", "");
    in_time([&] { return gauge.sample().at(0).use == 0; });
    rig.gpus.set("nvml", trouble);
    in_time([&] { return gauge.sample().at(0) == msg::GpuLoad{}; });
  }
}

/// A /proc of the test's making, in which 10 is a worker and 11 its child, which uses the driver.
struct Proc {
  explicit Proc(const char* pid_namespace) {
    for (const char* name : {"self", "self/ns", "10", "11", "20"}) {
      ::mkdir((root / name).c_str(), 0700);
    }
    REQUIRE(::symlink(pid_namespace, (root / "self/ns/pid").c_str()) == 0);
    root.write("10/stat", "10 (mesh-worker) S 1 10");
    root.write("11/stat", "11 (train) py) R 10 11");
    root.write("11/maps", "7f00-7f01 r-xp 0 0 0 /usr/lib/libcuda.so.580\n");
    root.write("11/environ", "CUDA_VISIBLE_DEVICES=GPU-a");
    root.write("20/stat", "20 (miner) R 1 20");
  }

  Scratch root;
  gpu::Strangers strangers{root.path()};
};

TEST_CASE("all below a worker is mesh's own, also while it is leaving the card") {
  Proc proc("pid:[4026531836]");
  CHECK(proc.strangers.judge({{"GPU-a", {20}}}) == std::vector{true});
  CHECK(proc.strangers.judge({{"GPU-a", {11}}, {"GPU-b", {10, 20}}}) == std::vector{false, true});
  ::unlink((proc.root / "11/stat").c_str());
  CHECK(proc.strangers.judge({{"GPU-a", {11}}}) == std::vector{false});
}

TEST_CASE("in a container, a card is foreign when it has more processes than mesh can explain") {
  Proc proc("pid:[4026532500]");
  CHECK(proc.strangers.judge({{"GPU-a", {700}}, {"GPU-b", {701}}}) == std::vector{false, true});
  CHECK(proc.strangers.judge({{"GPU-a", {700, 702}}}) == std::vector{false});
  CHECK(proc.strangers.judge({{"GPU-a", {700, 702}}}) == std::vector{true});
  CHECK(proc.strangers.judge({{"GPU-a", {11, 703}}}) == std::vector{false});
  CHECK(proc.strangers.judge({{"GPU-a", {11, 703}}}) == std::vector{true});
}

TEST_CASE("a process that is shown no card explains nobody") {
  Proc proc("pid:[4026532500]");
  proc.root.write("11/environ", "CUDA_VISIBLE_DEVICES=");
  CHECK(proc.strangers.judge({{"GPU-a", {700}}}) == std::vector{true});
}

TEST_CASE("processes that have gone before they are looked up do not make a card foreign") {
  Proc proc("pid:[4026531836]");
  CHECK(proc.strangers.judge({{"GPU-a", {}}}) == std::vector{false});
  CHECK(proc.strangers.judge({{"GPU-a", {30}}}) == std::vector{false});
  CHECK(proc.strangers.judge({{"GPU-a", {31}}}) == std::vector{false});
  CHECK(proc.strangers.judge({{"GPU-a", {31}}}) == std::vector{true});
}

}  // namespace
}  // namespace mesh::test
