// Pictures, as libpng reads them back.
#include "images/picture.hpp"

#include <png.h>
#include <sys/stat.h>

#include <cmath>
#include <filesystem>

#include "base/files.hpp"
#include "support/scratch.hpp"
#include "tiles.hpp"

namespace mesh::test {
namespace {

using msg::ToneCurve;

Bytes decoded(ByteView file, const Canvas& canvas) {
  png_image image{.version = PNG_IMAGE_VERSION};
  REQUIRE(png_image_begin_read_from_memory(&image, file.data(), file.size()) != 0);
  CHECK(image.format == PNG_FORMAT_RGB);
  CHECK(image.width == canvas.facts().width);
  CHECK(image.height == canvas.facts().height);
  Bytes pixels(PNG_IMAGE_SIZE(image));
  REQUIRE(png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr) != 0);
  return pixels;
}

Bytes shown(const Canvas& canvas, const Tone& tone) {
  Bytes file;
  REQUIRE(encode_png(canvas, tone, appending_to(file)));
  return decoded(file, canvas);
}

TEST_CASE("each curve and exposure gives the bytes that its formula does") {
  Canvas canvas;
  add(canvas, 1, tile(header(2, 2, 0, 0, 2, 1), {{0.18F, 0.5F, 1}, {0, 0.002F, 4}}));
  add(canvas, 2, flat_tile(header(2, 2, 1, 1, 1, 1, 3), 0));
  add(canvas, 3, flat_tile(header(2, 2, 1, 1, 1, 1, 1), 1));
  CHECK(shown(canvas, {0, ToneCurve::linear}) ==
        Bytes{118, 188, 255, 0, 7, 255, 0, 0, 0, 137, 137, 137});
  CHECK(shown(canvas, {-2, ToneCurve::linear}) ==
        Bytes{60, 99, 137, 0, 2, 255, 0, 0, 0, 71, 71, 71});
  CHECK(shown(canvas, {0, ToneCurve::reinhard}) ==
        Bytes{109, 156, 188, 0, 7, 231, 0, 0, 0, 124, 124, 124});
  CHECK(shown(canvas, {0, ToneCurve::aces}) ==
        Bytes{141, 206, 232, 0, 2, 252, 0, 0, 0, 165, 165, 165});
}

TEST_CASE("every level of light is rounded as the sRGB formula rounds it") {
  std::vector<Light> pixels(std::size_t{256} * 256);
  Bytes expected;
  for (std::size_t i = 0; i < 3 * pixels.size(); ++i) {
    const double light = static_cast<double>(i) / (1U << 17U);
    pixels[i / 3][i % 3] = static_cast<float>(light);
    const double code =
        light <= 0.0031308 ? 12.92 * light : 1.055 * std::pow(light, 1 / 2.4) - 0.055;
    expected.push_back(static_cast<std::uint8_t>(std::lround(255 * std::min(1.0, code))));
  }
  Canvas canvas;
  add(canvas, 1, tile(header(256, 256, 0, 0, 256, 256), pixels));
  CHECK((shown(canvas, {0, ToneCurve::linear}) == expected));
}

TEST_CASE("a picture takes the old file's place whole, with the permissions of any new file") {
  const Scratch scratch;
  const std::string path = scratch.write("out.png", "old");
  const auto reader = open_file(path, 0);
  Canvas canvas;
  add(canvas, 1, flat_tile(header(1, 1, 0, 0, 1, 1), 1));
  const mode_t mask = ::umask(027);
  CHECK(write_picture(canvas, {0, ToneCurve::linear}, path));
  ::umask(mask);
  CHECK(as_text(*read_at(reader->get(), 0, 10)) == "old");
  CHECK(decoded(as_bytes(*read_file(path, 1000)), canvas) == Bytes{255, 255, 255});
  CHECK(std::filesystem::status(path).permissions() == std::filesystem::perms{0640});

  std::filesystem::create_directory(scratch / "folder.png");
  for (const std::string& bad : {scratch / "folder.png", scratch / "gone/out.png"}) {
    const auto written = write_picture(canvas, {}, bad);
    REQUIRE_FALSE(written);
    CHECK(written.error().message.starts_with("cannot write " + bad));
  }
  CHECK(std::distance(std::filesystem::directory_iterator(scratch.path()), {}) == 2);
}

TEST_CASE("a write that fails ends the encoding with its own words") {
  Canvas canvas;
  add(canvas, 1, flat_tile(header(8, 8, 0, 0, 8, 8), 1));
  const auto encoded = encode_png(canvas, {}, [](ByteView) { return Result<>{failure("full")}; });
  REQUIRE_FALSE(encoded);
  CHECK(encoded.error().message == "full");
}

}  // namespace
}  // namespace mesh::test
