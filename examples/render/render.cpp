// A path tracer for the CPU. An item's payload is one pass over one tile, and its result a
// checksum.
#include <array>
#include <mesh/program.hpp>

#include "picture.hpp"
#include "still_life.hpp"

namespace {

class Render {
 public:
  explicit Render(const mesh::sdk::Setup& setup) {
    std::array<char, MESH_GPU_ERROR_BYTES> error{};
    if (!render::read_settings(setup.text.c_str(), picture_.settings, error.data())) {
      throw std::invalid_argument(error.data());
    }
    render::build_still_life(picture_.scene);
    payload_.resize(picture_.payload_bytes());
  }

  std::int64_t operator()(mesh::sdk::Item item) {
    auto* tile = reinterpret_cast<mesh_tile*>(payload_.data());
    std::int64_t checksum = 0;
    for (unsigned index = 0; index < picture_.tile_pixels(); ++index) {
      checksum += picture_.render(item.number(), index, tile);
    }
    item.payload(payload_.data(), payload_.size());
    return checksum;
  }

 private:
  render::Picture picture_;
  std::vector<std::byte> payload_;
};

}  // namespace

MESH_PROGRAM(Render)
