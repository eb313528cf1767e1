// A program that returns each item's number, and at the item --op names uses what --setup says.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <ctime>
#include <mesh/program.hpp>

namespace {

constexpr std::size_t heap_bytes = std::size_t{96} << 20U;

void take_memory() {
  void* pages =
      ::mmap(nullptr, heap_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memset(pages, 1, heap_bytes);
}

[[noreturn]] void stay() {
  while (true) ::pause();
}

/// Children that hold the parent's pages for longer than several looks.
void share_memory() {
  take_memory();
  for (int child = 0; child < 6; ++child) {
    if (::fork() != 0) continue;
    ::sleep(1);
    ::_exit(0);
  }
  while (::wait(nullptr) > 0) {
  }
}

void compute(std::clock_t ticks) {
  for (const std::clock_t start = std::clock(); std::clock() - start < ticks;) {
  }
}

class Hog {
 public:
  explicit Hog(const mesh::sdk::Setup& setup)
      : habit_(setup.text), victim_(static_cast<std::uint64_t>(setup.op)) {
    if (habit_ != "greedy setup") return;
    take_memory();
    stay();
  }

  std::int64_t operator()(mesh::sdk::Item item) const {
    if (item.number() == victim_) {
      if (habit_ == "sharing") share_memory();
      if (habit_.starts_with("computing")) compute(CLOCKS_PER_SEC / 10);
      if (habit_ == "greedy") take_memory();
      if (habit_ == "greedy" || habit_ == "computing and staying") stay();
    }
    return static_cast<std::int64_t>(item.number());
  }

 private:
  std::string habit_;
  std::uint64_t victim_;
};

}  // namespace

MESH_PROGRAM(Hog)
