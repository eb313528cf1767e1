// Returns each item's shared bytes and input, and the input's size. It declines the member that
// --setup names, or with "all" every member. The inputs "wait" and "fail" do what they say.
#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cstdlib>
#include <mesh/program.hpp>

#include "base/descriptor.hpp"

namespace {

struct Echoer {
  explicit Echoer(const mesh::sdk::Setup& setup) {
    const std::string member = std::getenv("MESH_MEMBER");
    if (setup.text == member || setup.text == "all") {
      throw mesh::sdk::NotHere("no echo in " + member);
    }
  }

  std::int64_t operator()(mesh::sdk::Item item) const {
    if (item.input() == "wait") {
      const mesh::Descriptor gate(::open("gate", O_RDONLY));
      while (gate && ::flock(gate.get(), LOCK_SH) != 0) continue;
    }
    if (item.input() == "fail") {
      item.output("at length");
      return item.fail("in brief");
    }
    if (item.shared().size() + item.input().size() <= MESH_MAX_OUTPUT_BYTES) {
      item.output(item.shared());
      item.output(item.input());
    } else {
      item.output(item.shared().substr(0, 2));
      item.payload(item.shared().substr(std::min<std::size_t>(2, item.shared().size())));
      item.payload(item.input());
    }
    return static_cast<std::int64_t>(item.input().size());
  }
};

}  // namespace

MESH_PROGRAM(Echoer)
