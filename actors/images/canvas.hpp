// The sum of a job's tiles, in fixed point, so that the order in which they are added is of no
// account.
#pragma once

#include <mesh/tile.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/state.hpp"
#include "images/blob_window.hpp"
#include "schema/easel.hpp"

namespace mesh {

struct CanvasLimits {
  /// Of a picture and of a tile. A row of a tile fits in a BlobWindow.
  static constexpr std::uint32_t side = 16'384;
  /// 512 MiB of cells.
  static constexpr std::uint64_t pixels = std::uint64_t{1} << 24U;
  /// Brighter light counts as this.
  static constexpr double light = 65'536;
  /// What light of 1 is in fixed point. That leaves room for 2^40 white samples in a pixel.
  static constexpr double unit = 1U << 24U;
};

/// Each number stops at its largest value, which sums of numbers that are not negative reach in any
/// order or in none.
struct Cell {
  /// Red, green and blue, each times its weight.
  std::array<std::uint64_t, 3> light;
  std::uint64_t weight;
};

using WriteBytes = std::function<Result<>(ByteView)>;

class Canvas {
 public:
  /// From what `save` wrote.
  static Result<Canvas> load(BlobWindow& stored);
  Result<> save(const WriteBytes& write) const;

  /// Adds the payload of the item numbered `item`, or notes it as left out if any of it is unsound.
  /// It fails only for want of memory or of the bytes, and the canvas is then of no further use.
  Result<> add(std::uint64_t item, BlobWindow& blob, std::uint64_t offset, std::uint64_t size);

  const msg::CanvasFacts& facts() const { return facts_; }
  std::span<const Cell> row(std::uint32_t y) const;

 private:
  struct Free {
    void operator()(Cell* cells) const { std::free(cells); }
  };

  Result<> make_cells(std::uint32_t width, std::uint32_t height);
  Result<> add_tile(const mesh_tile& tile, BlobWindow& blob, std::uint64_t pixels_offset);
  void leave_out(std::uint64_t item, std::string why);

  msg::CanvasFacts facts_;
  std::unique_ptr<Cell, Free> cells_;
};

inline bool has_picture(const msg::CanvasFacts& facts) {
  return facts.width > 0;
}

inline std::uint64_t cell_bytes(const msg::CanvasFacts& facts) {
  return std::uint64_t{facts.width} * facts.height * sizeof(Cell);
}

/// What the job's owner should know of a canvas; empty when all is well.
std::string trouble_with(const msg::CanvasFacts& facts, bool job_over);

}  // namespace mesh
