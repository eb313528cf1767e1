// Checks a payload from end to end, and only then adds its tiles.
//
// A stored sum is a 32-bit length, that many bytes of CanvasFacts, and the cells row by row.
#include "images/canvas.hpp"
#include "base/formats.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

namespace mesh {
namespace {

static_assert(std::endian::native == std::endian::little, "tiles and sums are read in place");

using Pixel = std::array<float, 3>;
static_assert(CanvasLimits::side * sizeof(Pixel) <= BlobWindow::span_bytes);

constexpr std::uint32_t sum_format = 1;
constexpr std::size_t max_facts_bytes = 4096;

std::uint64_t bytes_of(const mesh_tile& tile) {
  return sizeof tile + std::uint64_t{tile.width} * tile.height * sizeof(Pixel);
}

bool fits(std::uint32_t width, std::uint32_t height) {
  return width > 0 && height > 0 && width <= CanvasLimits::side && height <= CanvasLimits::side &&
         std::uint64_t{width} * height <= CanvasLimits::pixels;
}

/// `picture` is the size that the tile must name, if one is known. Empty when the header is sound.
std::string fault_in(const mesh_tile& tile, const msg::CanvasFacts& picture) {
  if (!fits(tile.image_width, tile.image_height)) {
    return fmt::format("is of a {}x{} picture; a side may be 1 to {} pixels, and the whole {}",
                       tile.image_width, tile.image_height, CanvasLimits::side,
                       CanvasLimits::pixels);
  }
  if (has_picture(picture) &&
      (tile.image_width != picture.width || tile.image_height != picture.height)) {
    return fmt::format("is of a {}x{} picture, but the picture is {}x{}", tile.image_width,
                       tile.image_height, picture.width, picture.height);
  }
  if (!fits(tile.width, tile.height)) {
    return fmt::format("is {}x{} pixels, which no picture can be", tile.width, tile.height);
  }
  if (tile.x >= tile.image_width || tile.y >= tile.image_height) {
    return fmt::format("begins at {},{}, outside the {}x{} picture", tile.x, tile.y,
                       tile.image_width, tile.image_height);
  }
  return tile.samples == 0 ? "has 0 samples" : "";
}

/// Whether all of [offset, end) is there, and zero.
Result<bool> is_padding(BlobWindow& blob, std::uint64_t offset, std::uint64_t end) {
  while (offset < end) {
    const auto part = blob.view(offset, std::min(end - offset, BlobWindow::span_bytes));
    if (!part) return part.error();
    if (part->empty() || std::any_of(part->begin(), part->end(), std::identity{})) return false;
    offset += part->size();
  }
  return true;
}

/// Zeros where the payload has ended.
Result<mesh_tile> header_at(BlobWindow& blob, std::uint64_t offset, std::uint64_t end) {
  const auto bytes = blob.view(offset, std::min(end - offset, sizeof(mesh_tile)));
  if (!bytes) return bytes.error();
  mesh_tile tile{};
  if (bytes->size() == sizeof tile) std::memcpy(&tile, bytes->data(), sizeof tile);
  return tile;
}

struct Inspection {
  /// Has the picture's size, if any tile or the canvas has given one, and any fault in `why`.
  msg::CanvasFacts picture;
  /// Where the tiles end and the padding begins.
  std::uint64_t end = 0;
};

Result<Inspection> inspect(BlobWindow& blob, std::uint64_t start, std::uint64_t end,
                           const msg::CanvasFacts& canvas) {
  Inspection seen{.picture = {.width = canvas.width, .height = canvas.height}, .end = start};
  std::string& why = seen.picture.why;
  while (seen.end < end) {
    const auto tile = header_at(blob, seen.end, end);
    if (!tile) return tile.error();
    if (tile->magic != MESH_TILE_MAGIC) {
      const auto padding = is_padding(blob, seen.end, end);
      if (!padding) return padding.error();
      if (!*padding) why = fmt::format("its payload has no tile at byte {}", seen.end - start);
      break;
    }
    std::string fault = fault_in(*tile, seen.picture);
    if (fault.empty() && bytes_of(*tile) > end - seen.end) {
      fault = fmt::format("needs {} bytes, but {} remain", bytes_of(*tile), end - seen.end);
    }
    if (!fault.empty()) {
      why = fmt::format("its tile at byte {} {}", seen.end - start, fault);
      break;
    }
    seen.picture.width = tile->image_width;
    seen.picture.height = tile->image_height;
    seen.end += bytes_of(*tile);
  }
  return seen;
}

void add_to(std::uint64_t& sum, std::uint64_t more) {
  if (__builtin_add_overflow(sum, more, &sum)) sum = UINT64_MAX;
}

std::uint64_t weighted(float light, std::uint32_t samples) {
  const double bounded = std::clamp<double>(light, 0, CanvasLimits::light);
  // Halves are kept, so that the shift rounds to the nearest.
  const auto halves = static_cast<std::int64_t>(bounded * (2 * CanvasLimits::unit));
  const std::uint64_t fixed = static_cast<std::uint64_t>(halves + 1) >> 1U;
  std::uint64_t product = 0;
  return __builtin_mul_overflow(fixed, samples, &product) ? UINT64_MAX : product;
}

void add_row(ByteView pixels, std::uint32_t samples, Cell* cell) {
  for (std::size_t at = 0; at < pixels.size(); at += sizeof(Pixel), ++cell) {
    Pixel pixel;
    std::memcpy(pixel.data(), &pixels[at], sizeof pixel);
    if (std::isnan(pixel[0]) || std::isnan(pixel[1]) || std::isnan(pixel[2])) continue;
    for (std::size_t i = 0; i < pixel.size(); ++i)
      add_to(cell->light[i], weighted(pixel[i], samples));
    add_to(cell->weight, samples);
  }
}

Error damaged_sum() {
  return failure("the stored sum of its tiles is damaged");
}

}  // namespace

Result<> Canvas::add(std::uint64_t item, BlobWindow& blob, std::uint64_t offset,
                     std::uint64_t size) {
  auto seen = inspect(blob, offset, offset + std::min(size, UINT64_MAX - offset), facts_);
  if (!seen) return seen.error();
  if (seen->picture.why.empty() && seen->end > offset) {
    // Adding reads every byte, and must not be the first to find that some are not there.
    const auto last = blob.view(seen->end - 1, 1);
    if (!last) return last.error();
    if (last->empty()) seen->picture.why = "its payload ends early";
  }
  if (!seen->picture.why.empty()) {
    leave_out(item, std::move(seen->picture.why));
    return {};
  }
  if (!has_picture(facts_) && has_picture(seen->picture)) {
    if (auto made = make_cells(seen->picture.width, seen->picture.height); !made) return made;
  }
  while (offset < seen->end) {
    const auto tile = header_at(blob, offset, seen->end);
    if (!tile) return tile.error();
    if (!fault_in(*tile, facts_).empty()) return failure("a payload changed while it was read");
    if (auto added = add_tile(*tile, blob, offset + sizeof(mesh_tile)); !added) return added;
    offset += bytes_of(*tile);
  }
  return {};
}

Result<> Canvas::add_tile(const mesh_tile& tile, BlobWindow& blob, std::uint64_t pixels_offset) {
  const std::uint32_t rows = std::min(tile.height, facts_.height - tile.y);
  const std::size_t shown_bytes = std::min(tile.width, facts_.width - tile.x) * sizeof(Pixel);
  for (std::uint64_t y = 0; y < rows; ++y) {
    const auto pixels = blob.view(pixels_offset + y * tile.width * sizeof(Pixel), shown_bytes);
    if (!pixels) return pixels.error();
    if (pixels->size() < shown_bytes) return failure("a payload changed while it was read");
    add_row(*pixels, tile.samples, cells_.get() + (tile.y + y) * facts_.width + tile.x);
  }
  return {};
}

void Canvas::leave_out(std::uint64_t item, std::string why) {
  if (facts_.left_out == 0 || item < facts_.first_left_out) {
    facts_.first_left_out = item;
    facts_.why = std::move(why);
  }
  add_to(facts_.left_out, 1);
}

/// Pages that no tile touches take no memory.
Result<> Canvas::make_cells(std::uint32_t width, std::uint32_t height) {
  cells_.reset(static_cast<Cell*>(std::calloc(std::size_t{width} * height, sizeof(Cell))));
  if (!cells_) return failure("there is no memory for a {}x{} picture", width, height);
  facts_.width = width;
  facts_.height = height;
  return {};
}

std::span<const Cell> Canvas::row(std::uint32_t y) const {
  return {cells_.get() + std::size_t{y} * facts_.width, facts_.width};
}

Result<> Canvas::save(const WriteBytes& write) const {
  msg::CanvasFacts marked = facts_;
  marked.format = sum_format;
  const Payload facts = marked;
  const auto length =
      std::bit_cast<std::array<std::uint8_t, 4>>(static_cast<std::uint32_t>(facts.bytes().size()));
  if (auto written = write(length); !written) return written;
  if (auto written = write(facts.bytes()); !written) return written;
  return write({reinterpret_cast<const std::uint8_t*>(cells_.get()), cell_bytes(facts_)});
}

Result<Canvas> Canvas::load(BlobWindow& stored) {
  std::uint32_t length = 0;
  const auto head = stored.view(0, sizeof length + max_facts_bytes);
  if (!head) return head.error();
  if (head->size() < sizeof length) return damaged_sum();
  std::memcpy(&length, head->data(), sizeof length);
  if (length > head->size() - sizeof length) return damaged_sum();
  auto facts = decode<msg::CanvasFacts>(head->subspan(sizeof length, length));
  if (!facts) return damaged_sum();
  if (const std::uint32_t format = std::exchange(facts->format, 0); format > sum_format) {
    return newer_format("the stored sum of its tiles", format, sum_format);
  }
  Canvas canvas;
  if (facts->width != 0 || facts->height != 0) {
    if (!fits(facts->width, facts->height)) return damaged_sum();
    if (auto made = canvas.make_cells(facts->width, facts->height); !made) return made.error();
  }
  canvas.facts_ = std::move(*facts);
  const std::uint64_t size = cell_bytes(canvas.facts_);
  for (std::uint64_t filled = 0;;) {
    const auto part = stored.view(sizeof length + length + filled, BlobWindow::span_bytes);
    if (!part) return part.error();
    if (part->empty() && filled == size) return canvas;
    if (part->empty() || part->size() > size - filled) return damaged_sum();
    std::memcpy(reinterpret_cast<std::uint8_t*>(canvas.cells_.get()) + filled, part->data(),
                part->size());
    filled += part->size();
  }
}

std::string trouble_with(const msg::CanvasFacts& facts, bool job_over) {
  if (facts.left_out > 0) {
    const std::uint64_t more = facts.left_out - 1;
    return fmt::format("item {} is left out{}: {}; <mesh/tile.h> describes a tile",
                       facts.first_left_out, more > 0 ? fmt::format(", with {} more", more) : "",
                       facts.why);
  }
  if (has_picture(facts) || !job_over) return {};
  return "no item returned a tile, so nothing was written; --image needs a program whose payloads "
         "are tiles, as <mesh/tile.h> describes";
}

}  // namespace mesh
