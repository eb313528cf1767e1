// A gang of two that does what its --setup names, most of which a program should not.
//
// Where a rank waits at the gate, it first adds its pid to the file "waiting", and goes on once the
// file "go" exists.
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <functional>
#include <map>
#include <mesh/rank.hpp>

namespace {

using mesh::sdk::bytes_of;
using mesh::sdk::Rank;

constexpr useconds_t nap_us = 2000;

void wait_at_gate() {
  std::ofstream("waiting", std::ios::app) << ::getpid() << '\n';
  while (::access("go", F_OK) != 0) ::usleep(nap_us);
}

void listen_to_each_other(Rank self) {
  self.receive(1 - self.rank());
}

void skip_a_barrier(Rank self) {
  if (self.rank() == 0) self.barrier();
}

/// Rank 0 sends 64 MiB. Rank 1 comes to safe points only with --op 1.
void flood(Rank self) {
  const std::string mebibyte(std::size_t{1} << 20U, 'x');
  for (auto& count = self.view_as<std::int64_t>(); count < 64; ++count) {
    if (self.op() == 1) self.safe_point();
    if (self.rank() == 0) {
      self.exchange(1, mebibyte, 1);
    } else if (self.receive(0).bytes() == mebibyte) {
      self.send(0, "");
    }
  }
}

void send_and_never_receive(Rank self) {
  const std::string mebibyte(std::size_t{1} << 20U, 'x');
  while (true) self.send(1 - self.rank(), mebibyte);
}

/// Rank 1 sends its pid twice, which no replay repeats. Rank 0 prints whether they are the same.
void tell_pid(Rank self) {
  if (self.rank() == 1) {
    self.exchange(0, bytes_of(::getpid()), 0);
    wait_at_gate();
    self.send(0, bytes_of(::getpid()));
    return;
  }
  const auto first = self.receive(1).as<pid_t>();
  self.send(1, "");
  std::puts(self.receive(1).as<pid_t>() == first ? "same" : "different");
}

/// Rank 1 has one checkpoint for good, and only that knows rank 0's message.
void save_once(Rank self) {
  if (self.rank() == 0) {
    std::printf("%" PRId64 "\n", self.exchange(1, bytes_of(self.op()), 1).as<std::int64_t>());
    return;
  }
  auto& number = self.view_as<std::int64_t>();
  if (!self.restored()) {
    number = self.receive(0).as<std::int64_t>();
    while (!self.save_wanted()) ::usleep(nap_us);
    self.safe_point();
  }
  wait_at_gate();
  self.send(0, bytes_of(2 * number));
}

void wayward(Rank self) {
  const std::map<std::string_view, std::function<void(Rank)>> known{
      {"listen", listen_to_each_other},
      {"skip a barrier", skip_a_barrier},
      {"flood", flood},
      {"never receive", send_and_never_receive},
      {"tell pid", tell_pid},
      {"save once", save_once}};
  known.at(self.setup())(self);
}

}  // namespace

MESH_RANK_PROGRAM(wayward)
