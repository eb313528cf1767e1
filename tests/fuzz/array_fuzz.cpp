// Any text as --array: it is refused as bad input, or is sound and survives being written out.
#include "input/array.hpp"
#include "target.hpp"

namespace mesh::fuzz {
namespace {

std::string written(const cli::Array& array) {
  std::string text;
  for (const msg::Segment& segment : array.segments) {
    text += fmt::format("{}{}-{}:{}", text.empty() ? "" : ",", segment.first(),
                        segment.first() + (segment.count() - 1) * segment.step(), segment.step());
  }
  return text;
}

void check(std::string_view text) {
  const auto array = cli::parse_array(text);
  if (!array) {
    invariant(array.error().fault == Fault::bad_input, "a refusal is bad input");
    return;
  }
  invariant(Numbering::sound(array->segments), "the segments ascend and do not overlap");
  invariant(array->segments.size() <= cli::ArrayLimits::segments, "the segments are few enough");

  const auto again = cli::parse_array(written(*array));
  invariant(static_cast<bool>(again), "an array that is written out can be read");
  const Numbering numbering(array->segments);
  const Numbering other(again->segments);
  invariant(numbering.count() == other.count(), "writing an array out keeps its count");
  for (const auto position : {std::uint64_t{0}, numbering.count() / 2, numbering.count() - 1}) {
    const std::uint64_t number = numbering.number_at(position);
    invariant(other.number_at(position) == number, "writing an array out keeps its numbers");
    const auto selected = cli::select_items(std::to_string(number), numbering);
    invariant(selected && *selected == RangeSet{{position, position + 1}},
              "an item's number selects its position");
  }
}

}  // namespace

std::vector<std::string> seeds() {
  return {"7",
          "1-100:2,200%8",
          "[1-3, 2-4]",
          "1-99:2,2-100:2,5-500:7",
          "4294967293-4294967295:2",
          "1-1000000000000:7,100",
          "0-9223372036854775807",
          "3-9223372036854775807:4611686018427387904,9223372036854775806"};
}

}  // namespace mesh::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mesh::fuzz::check(mesh::as_text({data, size}));
  return 0;
}
