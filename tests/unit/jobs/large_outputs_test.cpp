// Results that wait for their spool files to become safe blobs.
#include "jobs/large_outputs.hpp"

#include <doctest/doctest.h>

namespace mesh {
namespace {

TEST_CASE("runs that share a spool file share its blob") {
  LargeOutputs outputs;
  Context start({}, {}, 0);
  const msg::Output output{.size = 5, .path = "pack", .offset = 10};
  for (const std::uint64_t tag : {1U, 2U}) {
    outputs.secure({.run = {.notes = {{.outputs = {output, output}}}}}, tag, start);
  }
  CHECK(start.effects().size() == 1);
  Context adopted({}, {}, 0, {.tag = 1});
  CHECK_FALSE(outputs.on_answer(msg::BlobHere{.hash = "ab"}, adopted).has_value());
  CHECK(adopted.effects().size() == 2);
  for (const std::uint64_t tag : {1U, 2U}) {
    Context secured({}, {}, 0, {.tag = tag});
    const auto ready = outputs.on_answer(msg::BlobSecured{.hash = "ab"}, secured);
    CHECK(ready.value().run.notes.at(0).outputs.at(1) ==
          msg::Output{.size = 5, .hash = "ab", .offset = 10});
  }
}

}  // namespace
}  // namespace mesh
