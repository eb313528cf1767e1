// A program that returns each item's number, and does what --setup names at the item --op names.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mesh/program.hpp>
#include <thread>

namespace {

/// A sanitizer's own handler would turn the signal into an exit code.
void crash() {
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  std::signal(SIGSEGV, SIG_DFL);
  std::raise(SIGSEGV);
}

void append_line(const char* file, const std::string& text) {
  std::FILE* out = std::fopen(file, "a");
  std::fprintf(out, "%s\n", text.c_str());
  std::fclose(out);
}

/// Says where it is, and stays until the file "gate" exists.
void hang() {
  append_line("pids", std::to_string(::getpid()));
  while (::access("gate", F_OK) != 0) ::usleep(1000);
}

class Antics {
 public:
  explicit Antics(const mesh::sdk::Setup& setup)
      : antic_(setup.text), victim_(static_cast<std::uint64_t>(setup.op)) {
    append_line("setups", antic_);
    if (antic_.ends_with("setup")) std::puts("loading");
    if (antic_ == "failing setup") throw std::runtime_error("no licence");
    if (antic_ == "crashing setup") crash();
    if (antic_ == "hanging setup") hang();
    if (antic_ == "threads") std::thread(::pause).detach();
  }
  Antics(const Antics&) = delete;
  Antics& operator=(const Antics&) = delete;
  ~Antics() { append_line("teardowns", antic_); }

  std::int64_t operator()(mesh::sdk::Item item) {
    if (antic_ == "echo") {
      item.output(item.input());
      item.output("|");
      item.output(item.cell(item.cell_count() - 1));
    }
    if (antic_ == "pages") item.output(std::string(4096, static_cast<char>(item.number())));
    // Counts calls, so an item that ran without a result shifts every later value.
    if (antic_ == "count") return calls_++;
    if (item.number() == victim_) misbehave(item);
    return static_cast<std::int64_t>(item.number());
  }

 private:
  void misbehave(mesh::sdk::Item item) const {
    if (antic_ == "crash") {
      std::puts("last words");
      crash();
    }
    if (antic_ == "exit") std::_Exit(0);
    if (antic_ == "throw") throw std::runtime_error("no luck");
    if (antic_ == "too much") item.output(std::string(4097, 'x'));
    if (antic_ == "environment") item.output(std::getenv("MESH_MEMBER"));
    if (antic_ == "threads") {
      item.output(std::getenv("MESH_CPUS"));
      hang();
    }
    if (antic_ == "flood") {
      for (int line = 0; line < 100'000; ++line) std::puts("chatter");
    }
    if (antic_ == "junk") {
      for (int descriptor = 3; descriptor < 16; ++descriptor) ::dprintf(descriptor, "junk");
    }
    if (antic_ == "stubborn") std::signal(SIGTERM, SIG_IGN);
    if (antic_ == "family" && ::fork() == 0) ::setsid();
    if (antic_ == "hang" || antic_ == "stubborn" || antic_ == "family") {
      if (antic_ == "hang") item.output("so far");
      hang();
    }
  }

  std::string antic_;
  std::uint64_t victim_;
  std::int64_t calls_ = 0;
};

}  // namespace

MESH_PROGRAM(Antics)
