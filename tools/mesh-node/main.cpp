// mesh-node: one member of a fleet.
#include <cstdio>
#include <exception>

#include "base/escape.hpp"
#include "base/ids.hpp"
#include "startup.hpp"

namespace {

mesh::Result<> run(int count, const char* const* words) {
  const auto options = mesh::parse_node_options(count, words);
  if (!options) return options.error();
  if (options->text_to_show.empty()) return mesh::run_member(*options);
  std::fputs(options->text_to_show.c_str(), stdout);
  return {};
}

}  // namespace

int main(int count, char** words) {
  try {
    const mesh::Result<> outcome = run(count, words);
    if (outcome) return 0;
    std::fprintf(stderr, "mesh-node: %s\n", mesh::escape_controls(outcome.error().message).c_str());
    return mesh::raw(outcome.error().fault);
  } catch (const std::exception& thrown) {
    std::fprintf(stderr, "mesh-node: %s\n", mesh::escape_controls(thrown.what()).c_str());
    return 1;
  }
}
