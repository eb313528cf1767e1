// Runs the program that --setup names, but holds items above --op at the test's gate.
#include <fcntl.h>
#include <sys/file.h>

#include <mesh/program.hpp>

#include "base/descriptor.hpp"
#include "harness/local_program.hpp"

namespace {

class Gated {
 public:
  explicit Gated(const mesh::sdk::Setup& setup)
      : inner_(setup.text, ""), last_free_(static_cast<std::uint64_t>(setup.op)) {}

  std::int64_t operator()(mesh::sdk::Item item) {
    if (item.number() > last_free_ && !passed_) wait_at_gate();
    std::int64_t value = 0;
    inner_.run(item.number(), {&value, 1});
    return value;
  }

 private:
  void wait_at_gate() {
    const mesh::Descriptor waiting(::open("waiting", O_WRONLY | O_CREAT | O_APPEND, 0600));
    const mesh::Descriptor gate(::open("gate", O_RDONLY));
    if (!gate || ::write(waiting.get(), "\n", 1) != 1) throw std::runtime_error("there is no gate");
    while (::flock(gate.get(), LOCK_SH) != 0) continue;
    passed_ = true;
  }

  mesh::test::LocalProgram inner_;
  std::uint64_t last_free_;
  bool passed_ = false;
};

}  // namespace

MESH_PROGRAM(Gated)
