// Durations and sizes.
#include "base/units.hpp"

#include <doctest/doctest.h>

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

}  // namespace
}  // namespace mesh
