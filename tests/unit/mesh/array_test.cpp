// Arrays, against a set of single numbers.
#include "input/array.hpp"

#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <set>

namespace mesh::cli {
namespace {

/// Each is a first number, the distance to the last, and a step less one.
using Parts = std::vector<std::tuple<std::uint8_t, std::uint8_t, std::uint8_t>>;

struct Model {
  Model(std::uint64_t origin, const Parts& parts) : text(std::to_string(origin)), numbers{origin} {
    for (const auto& [offset, distance, gap] : parts) {
      const std::uint64_t first = origin + offset;
      const std::uint64_t last = first + distance;
      const std::uint64_t step = 1 + gap % 12U;
      text += fmt::format(", {}-{}:{}", first, last, step);
      for (auto number = first; number <= last; number += step) numbers.insert(number);
    }
  }

  std::string text;
  std::set<std::uint64_t> numbers;
};

TEST_CASE("an array is the ascending union of its parts, also at the edges of the numbers") {
  CHECK(rc::check([](const Parts& parts) {
    const Model model(*rc::gen::element<std::uint64_t>(0, UINT32_MAX - 255, item_limit - 511),
                      parts);
    const auto array = parse_array(model.text);
    RC_ASSERT(array && Numbering::sound(array->segments));
    const Numbering numbering(array->segments);
    RC_ASSERT(numbering.count() == model.numbers.size());
    std::uint64_t position = 0;
    for (const std::uint64_t number : model.numbers) {
      const std::uint64_t found = numbering.number_at(position++);
      RC_ASSERT(found == number);
    }
  }));
}

TEST_CASE("--item selects the items that it and the array both name") {
  CHECK(rc::check([](const Parts& listed, const Parts& wanted) {
    const Model job(0, listed);
    const Model choice(0, wanted);
    const Numbering numbering(parse_array(job.text)->segments);
    const RangeSet selected = *select_items(choice.text, numbering);
    for (std::uint64_t position = 0; position < numbering.count(); ++position) {
      RC_ASSERT(selected.contains(position) ==
                choice.numbers.contains(numbering.number_at(position)));
    }
  }));
}

}  // namespace
}  // namespace mesh::cli
