// Streams a canvas through libpng, row by row.
#include "images/picture.hpp"

#include <png.h>
#include <zlib.h>

#include "exec/picture_file.hpp"

namespace mesh {
namespace {

class PngWriter {
 public:
  explicit PngWriter(const WriteBytes& write)
      : write_(write),
        png_(png_create_write_struct(PNG_LIBPNG_VER_STRING, this, on_error, nullptr)),
        info_(png_create_info_struct(png_)) {}
  PngWriter(const PngWriter&) = delete;
  PngWriter& operator=(const PngWriter&) = delete;
  ~PngWriter() { png_destroy_write_struct(&png_, &info_); }

  Result<> encode(const Canvas& canvas, const Tone& tone) {
    if (info_ == nullptr) return failure("there is no memory for libpng");
    row_.resize(std::size_t{canvas.facts().width} * 3);
    if (setjmp(png_jmpbuf(png_)) == 0) write_rows(canvas, tone);
    return outcome_;
  }

 private:
  static constexpr std::size_t chunk_bytes = std::size_t{64} << 10U;

  /// libpng jumps out of this at an error, so it owns nothing.
  void write_rows(const Canvas& canvas, const Tone& tone) {
    const msg::CanvasFacts& facts = canvas.facts();
    png_set_write_fn(png_, this, on_bytes, [](png_structp /*png*/) {});
    png_set_IHDR(png_, info_, facts.width, facts.height, 8, PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_sRGB(png_, info_, PNG_sRGB_INTENT_PERCEPTUAL);
    // Sampled light is noisy and repeats nothing, so a search for matches would only take time.
    png_set_filter(png_, PNG_FILTER_TYPE_BASE, PNG_FILTER_AVG);
    png_set_compression_strategy(png_, Z_RLE);
    png_set_compression_buffer_size(png_, chunk_bytes);
    png_write_info(png_, info_);
    for (std::uint32_t y = 0; y < facts.height && outcome_; ++y) {
      develop(canvas.row(y), tone, row_);
      png_write_row(png_, row_.data());
    }
    if (outcome_) png_write_end(png_, nullptr);
  }

  static void on_bytes(png_structp png, png_bytep bytes, std::size_t size) {
    auto* self = static_cast<PngWriter*>(png_get_io_ptr(png));
    if (self->outcome_) self->outcome_ = self->write_({bytes, size});
  }

  static void on_error(png_structp png, png_const_charp message) {
    static_cast<PngWriter*>(png_get_error_ptr(png))->outcome_ = failure("libpng: {}", message);
    png_longjmp(png, 1);
  }

  const WriteBytes& write_;
  Result<> outcome_;
  Bytes row_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

Result<> encode_png(const Canvas& canvas, const Tone& tone, const WriteBytes& write) {
  invariant(has_picture(canvas.facts()), "only a canvas with a size is painted");
  return PngWriter(write).encode(canvas, tone);
}

Result<> write_picture(const Canvas& canvas, const Tone& tone, const std::string& path) {
  return replace_picture(path,
                         [&](const WriteBytes& write) { return encode_png(canvas, tone, write); });
}

}  // namespace mesh
