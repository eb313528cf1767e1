// A gang's program that does what its --setup names, for the tests of workers.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <mesh/rank.hpp>
#include <stdexcept>
#include <vector>

namespace {

using mesh::sdk::Rank;
using mesh::sdk::Reduce;

int lives_in_this_image = 0;
volatile std::sig_atomic_t signalled = 0;

[[noreturn]] void hang() {
  std::printf("%d\n", ::getpid());
  while (true) ::pause();
}

void print_in_three_ways(Rank self) {
  std::ios::sync_with_stdio(false);
  std::puts("before");
  self.receive(mesh::sdk::any_rank);
  std::printf("printf, ");
  std::fflush(stdout);
  ::dprintf(STDOUT_FILENO, "write, ");
  std::cout << "cout";
  std::fputs("stderr", stderr);
  while (!self.save_wanted()) ::usleep(1000);
  self.safe_point();
  std::puts(" after");
}

/// The view is --op bytes, all of which are set to the first of each message. It ends at a 0.
void paint(Rank self) {
  const auto size = static_cast<std::size_t>(self.op());
  const auto* view = reinterpret_cast<const char*>(self.view());
  if (self.restored()) {
    const bool even = self.view_size() == size && std::count(view, view + size, *view) == self.op();
    std::printf("restored: %c\n", even ? *view : '?');
  }
  self.resize_view(size);
  while (true) {
    self.safe_point();
    const char colour = self.receive(0).bytes().at(0);
    if (colour == '0') return;
    std::memset(self.view(), colour, size);
  }
}

void spin(Rank self) {
  std::printf("%d\n", ::getpid());
  while (true) self.safe_point();
}

void resize(Rank self) {
  const std::byte* first = self.view();
  self.resize_view(10'000);
  std::memset(self.view(), 1, self.view_size());
  self.resize_view(100);
  self.resize_view(1'000'000);
  const auto ones = std::count(self.view(), self.view() + self.view_size(), std::byte{1});
  std::printf("%td ones, %s\n", ones, first == self.view() ? "in place" : "moved");
  self.resize_view(std::size_t{1} << 50U);
}

std::string pattern(std::size_t size, int seed) {
  std::string bytes(size, '\0');
  for (std::size_t at = 0; at < size; ++at) {
    bytes[at] = static_cast<char>(at % 251 + static_cast<std::size_t>(seed));
  }
  return bytes;
}

/// Every rank sends --op bytes to rank 0, which takes them from whoever comes.
void gather(Rank self) {
  const auto size = static_cast<std::size_t>(self.op());
  self.send(0, pattern(size, self.rank()));
  for (int taken = 0; self.rank() == 0 && taken < self.ranks(); ++taken) {
    const auto message = self.receive(mesh::sdk::any_rank);
    if (message.bytes() != pattern(size, message.from())) self.fail("a message has changed");
  }
}

void reduce(Rank self) {
  // Added in any other order, these give another sum.
  constexpr std::array<double, 5> awkward{1e16, 1, -1e16, 3, 0.25};
  const std::int64_t own = self.rank() - 2;
  self.send((self.rank() + 1) % self.ranks(), "passed by");
  std::array<std::int64_t, 2> least{own, -own};
  self.all_reduce(least.data(), least.size(), Reduce::min);
  const double sum = self.sum(awkward.at(static_cast<std::size_t>(self.rank())));
  const std::int64_t wrapped = self.sum(INT64_MAX);
  const std::uint64_t greatest = self.all_reduce(static_cast<std::uint64_t>(own), Reduce::max);
  const double spoilt = self.all_reduce(own == 1 ? NAN : 1.0, Reduce::max);
  std::printf("%" PRId64 " %" PRId64 " %g %" PRId64 " %" PRIx64 " %g ", least[0], least[1], sum,
              wrapped, greatest, spoilt);
  std::cout << self.receive(mesh::sdk::any_rank).bytes();
}

void disagree(Rank self) {
  if (self.rank() == 0) self.barrier();
  self.sum(1.0);
}

void trap(Rank self) {
  std::signal(static_cast<int>(self.op()), [](int /*signal*/) { signalled = 1; });
  std::puts("trapping");
  while (signalled == 0) ::usleep(1000);
  std::puts("trapped");
}

void leave_a_child(Rank /*self*/) {
  const pid_t child = ::fork();
  if (child > 0) std::printf("%d\n", child);
  if (child > 0) return;
  ::setsid();
  while (true) ::pause();
}

void grow(Rank self) {
  self.resize_view(std::size_t{256} << 20U);
  std::memset(self.view(), 1, self.view_size());
  hang();
}

void introduce(Rank self) {
  std::printf("%d of %d, op %" PRId64 ", MESH_RANK %s, life %d\n", self.rank(), self.ranks(),
              self.op(), std::getenv("MESH_RANK"), ++lives_in_this_image);
}

void send_three(Rank self) {
  for (const char* word : {"one", "two", "three"}) self.send(1, word);
  std::puts("sent");
}

std::int64_t tricks(Rank self) {
  const std::map<std::string_view, std::function<void(Rank)>> known{
      {"print", print_in_three_ways},
      {"paint", paint},
      {"spin", spin},
      {"resize", resize},
      {"gather", gather},
      {"reduce", reduce},
      {"disagree", disagree},
      {"trap", trap},
      {"leave a child", leave_a_child},
      {"grow", grow},
      {"introduce", introduce},
      {"send three", send_three},
      {"hang", [](Rank /*rank*/) { hang(); }},
      {"throw", [](Rank /*rank*/) { throw std::runtime_error("thrown"); }},
      {"exit", [](Rank /*rank*/) { std::exit(0); }},
      {"send astray", [](Rank rank) { rank.send(rank.ranks(), ""); }},
      {"receive astray", [](Rank rank) { rank.receive(-2); }},
      {"misread", [](Rank rank) { rank.exchange(0, "abc", 0).as<double>(); }},
      {"crash", [](Rank /*rank*/) {
         std::puts("last words");
         std::abort();
       }}};
  known.at(self.setup())(self);
  return 40 + self.rank();
}

}  // namespace

MESH_RANK_PROGRAM(tricks)
