// Reads `--setup "width=960 height=480 tile=32 samples=16"`.
#pragma once

#include <mesh/gpu.h>

namespace render {

struct Settings {
  unsigned width = 960;
  unsigned height = 480;
  /// The side of a tile, in pixels.
  unsigned tile = 32;
  /// Paths through each pixel, in one pass.
  unsigned samples = 16;
};

/// One `name=value` of the text.
class Word {
 public:
  MESH_SHARED explicit Word(const char* start) : start_(start), end_(start) {
    while (*end_ != '\0' && !separates(*end_)) ++end_;
  }

  MESH_SHARED static bool separates(char letter) {
    return letter == ' ' || letter == ',' || letter == '\t' || letter == '\n';
  }

  MESH_SHARED const char* end() const { return end_; }

  /// Null, or what is wrong with it.
  MESH_SHARED const char* apply(Settings& settings) const {
    if (const char* digits = after("width=")) {
      return read(digits, 8192, settings.width) ? nullptr : "pass a width from 1 to 8192";
    }
    if (const char* digits = after("height=")) {
      return read(digits, 8192, settings.height) ? nullptr : "pass a height from 1 to 8192";
    }
    if (const char* digits = after("tile=")) {
      return read(digits, 256, settings.tile) ? nullptr : "pass a tile from 1 to 256";
    }
    if (const char* digits = after("samples=")) {
      return read(digits, 65536, settings.samples) ? nullptr : "pass samples from 1 to 65536";
    }
    return "there is no such setting; pass any of \"width=960 height=480 tile=32 samples=16\"";
  }

  /// Writes "'WORD' in --setup: WHY" as a C string, of under MESH_GPU_ERROR_BYTES.
  MESH_SHARED void complain(const char* why, char* error) const {
    constexpr int most_shown = 64;
    *error++ = '\'';
    for (const char* at = start_; at != end_ && at - start_ < most_shown; ++at) *error++ = *at;
    for (const char* at = "' in --setup: "; *at != '\0'; ++at) *error++ = *at;
    for (const char* at = why; *at != '\0'; ++at) *error++ = *at;
    *error = '\0';
  }

 private:
  MESH_SHARED const char* after(const char* prefix) const {
    const char* at = start_;
    for (; *prefix != '\0'; ++prefix, ++at) {
      if (*at != *prefix) return nullptr;
    }
    return at;
  }

  MESH_SHARED bool read(const char* digits, unsigned most, unsigned& value) const {
    for (value = 0; digits != end_; ++digits) {
      if (*digits < '0' || *digits > '9' || value > most) return false;
      value = value * 10 + static_cast<unsigned>(*digits - '0');
    }
    return value >= 1 && value <= most;
  }

  const char* start_;
  const char* end_;
};

/// False with the reason in `error`, which has room for MESH_GPU_ERROR_BYTES.
MESH_SHARED inline bool read_settings(const char* text, Settings& settings, char* error) {
  settings = {};
  while (true) {
    while (Word::separates(*text)) ++text;
    if (*text == '\0') return true;
    const Word word(text);
    if (const char* why = word.apply(settings)) {
      word.complain(why, error);
      return false;
    }
    text = word.end();
  }
}

}  // namespace render
