// Where the values of items may lead --out.
#include <doctest/doctest.h>

#include "input/file_options.hpp"

namespace mesh::cli {
namespace {

std::string folder_of(const std::string& pattern, const std::string& value) {
  return OutPattern({}, "/here/./" + pattern).folder_for({.number = 1, .cells = {value}});
}

TEST_CASE("a value cannot lead out of the folders that come before it in --out") {
  CHECK(folder_of("web/{//}", "../../d/a.mp4") == "/here/web/d");
  CHECK(folder_of("{#}/{//}", "../../d/a.mp4") == "/here/1/d");
  CHECK(folder_of("web/{#}/{//}", "../v/a") == "/here/web/1/v");
  CHECK(folder_of("run-{}", "a/../../x") == "/here/x");
}

TEST_CASE("what the user typed, and a value that begins --out, may name any folder") {
  CHECK(folder_of("{//}/out", "/videos/a.mp4") == "/videos/out");
  CHECK(folder_of("../up/{#}", "a") == "/here/../up/1");
  CHECK(folder_of("../up", "a") == "/here/../up");
  CHECK(OutPattern({}, "/").folder_for({}) == "/");
}

}  // namespace
}  // namespace mesh::cli
