// A service whose view is plain bytes, and which does whatever a call names.
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <mesh/service.hpp>
#include <sstream>
#include <thread>

namespace {

/// A sanitizer's own handler would turn the signal into an exit code.
void crash() {
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  std::signal(SIGSEGV, SIG_DFL);
  std::raise(SIGSEGV);
}

void note_process() {
  std::FILE* out = std::fopen("pids", "a");
  std::fprintf(out, "%d\n", ::getpid());
  std::fclose(out);
}

class Quirks : public mesh::sdk::Service {
 public:
  static constexpr std::uint32_t layout = 7;
  static constexpr std::uint64_t view_limit = std::uint64_t{1} << 30U;

  explicit Quirks(const mesh::sdk::Start& start)
      : Service(start), history_(start.restored ? "restored" : "fresh") {
    std::puts("starting");
    if (start.text == "fail") throw std::runtime_error("no licence");
    if (start.text == "crash") crash();
  }
  Quirks(const Quirks&) = delete;
  Quirks& operator=(const Quirks&) = delete;
  ~Quirks() {
    stop_thread();
    std::puts("stopped");
  }

  std::string call(std::string_view request) {
    std::istringstream words{std::string{request}};
    std::string verb;
    std::size_t first = 0;
    std::size_t second = 0;
    words >> verb >> first >> second;
    if (verb == "history") return history_;
    if (verb == "steps") return std::to_string(steps_);
    if (verb == "hash")
      return std::to_string(std::hash<std::string_view>{}({bytes(), view().size()}));
    if (verb == "peek") return std::to_string(bytes()[first]);
    if (verb == "answer") return std::string(first, 'a');
    if (verb == "send") return send("out", std::string(first, 'm')) ? "sent" : "not sent";
    if (verb == "variables")
      return std::string{std::getenv("MESH_SERVICE")} + std::getenv("MESH_MEMBER");
    act(verb, first, second);
    return "done";
  }

  void step() { ++steps_; }

  void freeze() {
    history_ += " freeze";
    stop_thread();
  }
  void resume() { history_ += " resume"; }

 private:
  char* bytes() const { return reinterpret_cast<char*>(view().data()); }

  void act(const std::string& verb, std::size_t first, std::size_t second) {
    if (verb == "resize") {
      view().resize(first);
    } else if (verb == "poke") {
      bytes()[first] = static_cast<char>(second);
    } else if (verb == "stripe") {
      for (std::size_t at = 0; at < view().size(); at += first) ++bytes()[at];
    } else if (verb == "scribble") {
      thread_ = std::thread([this] { scribble(); });
    } else if (verb == "pace") {
      step_every(std::chrono::microseconds{first});
    } else if (verb == "crash") {
      std::fputs("about to crash\n", stderr);
      crash();
    } else if (verb == "hang") {
      note_process();
      while (::access("gate", F_OK) != 0) ::usleep(1000);
    } else if (verb == "fork") {
      leave_child();
    } else {
      throw std::invalid_argument("no such verb: " + verb);
    }
  }

  static void leave_child() {
    if (::fork() == 0) {
      ::setsid();
      note_process();
      while (true) ::pause();
    }
    note_process();
  }

  void scribble() {
    for (std::size_t at = 0; !stopping_; at = (at + 104729) % view().size()) ++bytes()[at];
  }

  void stop_thread() {
    stopping_ = true;
    if (thread_.joinable()) thread_.join();
    stopping_ = false;
  }

  std::string history_;
  std::uint64_t steps_ = 0;
  std::thread thread_;
  std::atomic<bool> stopping_ = false;
};

}  // namespace

MESH_SERVICE(Quirks)
