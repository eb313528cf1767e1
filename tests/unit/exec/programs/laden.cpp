// A program whose items have payloads. Under --setup "SIZE ANTIC", each is SIZE bytes of the item's
// number, and the item that --op names does ANTIC when it has written half of them.
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <mesh/program.hpp>

namespace {

/// Says where it is, and stays until the file "gate" exists.
void hang() {
  std::FILE* out = std::fopen("pids", "a");
  std::fprintf(out, "%d\n", ::getpid());
  std::fclose(out);
  while (::access("gate", F_OK) != 0) ::usleep(1000);
}

void limit(int resource, rlim_t value) {
  const rlimit both{value, value};
  ::setrlimit(resource, &both);
}

class Laden {
 public:
  explicit Laden(const mesh::sdk::Setup& setup)
      : size_(std::stoul(setup.text)),
        antic_(setup.text.substr(setup.text.find(' ') + 1)),
        victim_(static_cast<std::uint64_t>(setup.op)) {}

  std::int64_t operator()(mesh::sdk::Item item) const {
    const auto number = static_cast<std::int64_t>(item.number());
    if (antic_ == "rare" && item.number() % victim_ != 0) return number;
    write(item, size_ / 2);
    if (item.number() == victim_) misbehave(item);
    write(item, size_ - size_ / 2);
    return number % 2 == 0 ? 0 : number;
  }

 private:
  static void write(mesh::sdk::Item item, std::size_t size) {
    const std::string piece(std::min<std::size_t>(size, 1 << 20), static_cast<char>(item.number()));
    for (; size > 0; size -= std::min(size, piece.size())) {
      item.payload(piece.data(), std::min(size, piece.size()));
    }
  }

  void misbehave(mesh::sdk::Item item) const {
    if (antic_ == "hang") {
      item.output("so far");
      hang();
    }
    if (antic_ == "crash") {
      limit(RLIMIT_CORE, 0);
      std::signal(SIGSEGV, SIG_DFL);
      std::raise(SIGSEGV);
    }
    if (antic_ == "finish late") {
      std::signal(SIGTERM, [](int /*signal*/) { ::mkdir("gate", 0700); });
      hang();
    }
    if (antic_ == "fail") item.fail("no luck");
    if (antic_ == "throw") throw std::runtime_error("no luck");
    if (antic_ == "too much") write(item, size_);
    if (antic_ == "wild pointer") item.payload(nullptr, 100);
    if (antic_ == "fill the disk") {
      std::signal(SIGXFSZ, SIG_IGN);
      limit(RLIMIT_FSIZE, size_ / 2 + 1);
    }
  }

  std::size_t size_;
  std::string antic_;
  std::uint64_t victim_;
};

}  // namespace

MESH_PROGRAM(Laden)
