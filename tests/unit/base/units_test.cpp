// Durations and sizes.
#include "base/units.hpp"

#include <doctest/doctest.h>
#include <rapidcheck.h>

namespace mesh {
namespace {

TEST_CASE("durations carry a unit, or are written as on a clock") {
  CHECK(*parse_duration("10us") == 10us);
  CHECK(*parse_duration("1.5s") == 1500ms);
  CHECK(*parse_duration("1h30m") == 90min);
  CHECK(*parse_duration("26:00:05") == 26h + 5s);
  CHECK(parse_duration("10").error().message.find("missing its unit") != std::string::npos);
  for (const char* text : {"", "s", "-1s", "1x", "1:30", "1:61:00", "1h30", "99999999d", "1..2s"}) {
    CHECK_MESSAGE(!parse_duration(text), std::string{text});
  }
}

TEST_CASE("sizes carry a unit, in powers of 1024") {
  CHECK(*parse_size("512M") == 512U << 20U);
  CHECK(*parse_size("2GiB") == 2ULL << 30U);
  CHECK(*parse_size("1.5 kb") == 1536);
  CHECK(*parse_size("7B") == 7);
  CHECK(parse_size("4").error().message.find("missing its unit") != std::string::npos);
  for (const char* text : {"", "G", "-1G", "1Gx", "1bb", "1G2M", "99999999P"}) {
    CHECK_MESSAGE(!parse_size(text), std::string{text});
  }
}

TEST_CASE("both are printed short") {
  CHECK(format_duration(250ms) == "250ms");
  CHECK(format_duration(3210ms) == "3.2s");
  CHECK(format_duration(90min + 5s) == "1h30m");
  CHECK(format_size(100) == "100B");
  CHECK(format_size(3ULL << 29U) == "1.5GiB");
}

TEST_CASE("a duration is the sum of its parts, in either way of writing it") {
  CHECK(rc::check([] {
    const int hours = *rc::gen::inRange(0, 100);
    const int minutes = *rc::gen::inRange(0, 60);
    const int seconds = *rc::gen::inRange(0, 60);
    const Duration sum = hours * 1h + minutes * 1min + seconds * 1s;
    RC_ASSERT(*parse_duration(fmt::format("{}h{}m{}s", hours, minutes, seconds)) == sum);
    RC_ASSERT(*parse_duration(fmt::format("{}:{:02}:{:02}", hours, minutes, seconds)) == sum);
  }));
}

TEST_CASE("a size is its number times its unit, however the unit is spelled") {
  CHECK(rc::check([](std::uint16_t amount) {
    const auto power = *rc::gen::inRange<std::size_t>(1, 5);
    const char letter = std::string_view{amount % 2 == 0 ? "BKMGT" : "bkmgt"}[power];
    for (const char* suffix : {"", "B", "iB"}) {
      const auto size = parse_size(fmt::format("{}{}{}", amount, letter, suffix));
      RC_ASSERT(*size == std::uint64_t{amount} << (10 * power));
    }
  }));
}

TEST_CASE("what is printed reads back to within its rounding, and a bare number never does") {
  CHECK(rc::check([](std::uint32_t amount, std::uint8_t shift) {
    const std::int64_t value = (std::int64_t{amount} + 1000) << (shift % 28U);
    const auto is_near = [&](std::int64_t other) { return std::abs(other - value) <= value / 20; };
    const auto size = parse_size(format_size(static_cast<std::uint64_t>(value)));
    RC_ASSERT(is_near(static_cast<std::int64_t>(*size)));
    RC_ASSERT(is_near(parse_duration(format_duration(Duration{value}))->count()));
    RC_ASSERT(!parse_size(std::to_string(value)));
    RC_ASSERT(!parse_duration(std::to_string(value)));
  }));
}

TEST_CASE("any text is a duration or a size within its limit, or is bad input") {
  CHECK(rc::check([](const std::vector<std::uint8_t>& picks) {
    constexpr std::string_view letters = "0123456789999.: -edhmsGPiB";
    std::string text;
    for (const std::uint8_t pick : picks) {
      text += letters[pick % letters.size()];
      const auto duration = parse_duration(text);
      RC_ASSERT((duration ? *duration >= 0s && *duration <= forever
                          : duration.error().fault == Fault::bad_input));
      const auto size = parse_size(text);
      RC_ASSERT((size ? *size <= INT64_MAX : size.error().fault == Fault::bad_input));
    }
  }));
}

}  // namespace
}  // namespace mesh
