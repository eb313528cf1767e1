// Returns noisy tiles of a 256x256 picture, and holds items above a nonzero --op at the test's
// gate. With --setup whole, each is the whole picture; with --setup spoilt, item 7's is cut short.
#include <fcntl.h>
#include <mesh/tile.h>
#include <sys/file.h>

#include <mesh/program.hpp>
#include <random>
#include <vector>

#include "base/descriptor.hpp"

namespace {

constexpr unsigned picture_side = 256;

class Tiler {
 public:
  explicit Tiler(const mesh::sdk::Setup& setup)
      : side_(setup.text == "whole" ? picture_side : 64),
        spoilt_(setup.text == "spoilt"),
        last_free_(setup.op == 0 ? UINT64_MAX : static_cast<std::uint64_t>(setup.op)) {}

  std::int64_t operator()(mesh::sdk::Item item) {
    const std::uint64_t number = item.number();
    if (number > last_free_) wait_at_gate();
    const unsigned across = picture_side / side_;
    const mesh_tile tile{.magic = MESH_TILE_MAGIC,
                         .image_width = picture_side,
                         .image_height = picture_side,
                         .x = static_cast<unsigned>(number % across) * side_,
                         .y = static_cast<unsigned>(number / across % across) * side_,
                         .width = side_,
                         .height = side_,
                         .samples = 1 + static_cast<unsigned>(number % 5)};
    std::mt19937_64 noise(number);
    std::vector<float> pixels(std::size_t{side_} * side_ * 3);
    for (float& light : pixels) light = static_cast<float>(noise() % 1000) / 1000;
    if (spoilt_ && number == 7) pixels.pop_back();
    item.payload(&tile, sizeof tile);
    item.payload(pixels.data(), pixels.size() * sizeof(float));
    return 0;
  }

 private:
  static void wait_at_gate() {
    const mesh::Descriptor waiting(::open("waiting", O_WRONLY | O_CREAT | O_APPEND, 0600));
    const mesh::Descriptor gate(::open("gate", O_RDONLY));
    if (!gate || ::write(waiting.get(), "\n", 1) != 1) throw std::runtime_error("there is no gate");
    while (::flock(gate.get(), LOCK_SH) != 0) continue;
  }

  unsigned side_;
  bool spoilt_;
  std::uint64_t last_free_;
};

}  // namespace

MESH_PROGRAM(Tiler)
