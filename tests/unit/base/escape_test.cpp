// What a log makes of control characters.
#include "base/escape.hpp"

#include <doctest/doctest.h>

namespace mesh {
namespace {

TEST_CASE("control characters are spelt out, and other text is left alone") {
  CHECK(escape_controls("\x1b[2J\rforged\n\x7f") == R"(\x1b[2J\x0dforged\x0a\x7f)");
  CHECK(escape_controls("\u009b2J") == R"(\xc2\x9b2J)");
  CHECK(escape_controls("\u202ea\u202c\u200f") == R"(\xe2\x80\xaea\xe2\x80\xac\xe2\x80\x8f)");
  CHECK(escape_controls("a\tb £ ś \xc2") == "a\tb £ ś \xc2");
}

}  // namespace
}  // namespace mesh
