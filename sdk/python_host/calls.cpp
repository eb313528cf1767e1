// python.so: the program whose items are the calls of a mesh.Executor. mesh/_calls.py is its other
// half, and describes the frames.
#include <endian.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <mesh/program.hpp>

#include "interpreter.hpp"

namespace mesh::python {
namespace {

/// A part's shared bytes begin with a random name, so that they need not be compared in full.
constexpr std::size_t part_name_bytes = 16;
constexpr const char* frames_version = "1";

class Calls {
 public:
  explicit Calls(const sdk::Setup& setup) : setup_(setup.text) { start(); }
  Calls(const Calls&) = delete;
  Calls& operator=(const Calls&) = delete;
  /// Lets Python run its exit handlers.
  ~Calls() { python_->finish(); }

  std::int64_t operator()(sdk::Item item) {
    // A death between two calls is the fault of neither.
    if (!hand_over(item)) {
      start();
      if (!hand_over(item)) die_alike();
    }
    const std::optional<Frame> reply = python_->receive();
    if (!reply) die_alike();
    return report(*reply, item);
  }

 private:
  void start() {
    part_.clear();
    try {
      python_ = Interpreter::start(setup_);
    } catch (const NoInterpreter& lack) {
      throw sdk::NotHere(lack.what());
    }
    const std::optional<Frame> ready = python_->receive();
    if (!ready) die_alike();
    if (ready->kind != 'K') throw std::runtime_error(std::string(ready->body));
    if (ready->body != frames_version) {
      throw std::runtime_error("the Python package speaks version " + std::string(ready->body) +
                               " of the calls' format, and this mesh version " + frames_version +
                               "; install the package from this mesh's share/mesh/python");
    }
  }

  bool hand_over(const sdk::Item& item) {
    const std::string_view shared = item.shared();
    if (const std::string_view name = shared.substr(0, part_name_bytes); name != part_) {
      if (!python_->send('S', shared)) return false;
      part_ = name;
    }
    return python_->send('C', item.input());
  }

  static std::int64_t report(const Frame& reply, const sdk::Item& item) {
    const std::string_view body = reply.body;
    if (reply.kind == 'N' && body.size() == sizeof(std::uint64_t)) {
      std::uint64_t number = 0;
      std::memcpy(&number, body.data(), sizeof number);
      return static_cast<std::int64_t>(le64toh(number));
    }
    if (reply.kind == 'F') {
      const std::size_t line = body.find('\n');
      item.output(body.substr(line + 1));
      return item.fail(std::string(body.substr(0, line)));
    }
    if (body.size() <= MESH_MAX_OUTPUT_BYTES) {
      item.output(body);
    } else {
      item.payload(body);
    }
    return 0;
  }

  /// mesh then treats the interpreter's death as any program's: it fails the item with the last
  /// that was printed, or runs it again after a SIGKILL, or finds that the memory ran out.
  [[noreturn]] void die_alike() {
    const int status = python_->finish();
    if (WIFSIGNALED(status)) {
      const rlimit no_core{};
      ::setrlimit(RLIMIT_CORE, &no_core);
      std::signal(WTERMSIG(status), SIG_DFL);
      std::raise(WTERMSIG(status));
    }
    ::_exit(WEXITSTATUS(status));
  }

  std::string setup_;
  std::unique_ptr<Interpreter> python_;
  /// The name of the part whose shared bytes the interpreter has.
  std::string part_;
};

}  // namespace
}  // namespace mesh::python

MESH_PROGRAM(mesh::python::Calls)
