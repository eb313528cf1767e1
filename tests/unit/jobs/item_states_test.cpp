// Spans of item states, against one state for each item.
#include "jobs/item_states.hpp"

#include <doctest/doctest.h>
#include <rapidcheck.h>

namespace mesh {
namespace {

TEST_CASE("spans behave as a state for each item, and rows rewritten by `set` stay true to them") {
  using Step = std::tuple<std::uint8_t, std::uint8_t, std::uint8_t>;
  CHECK(rc::check([](const std::vector<Step>& steps) {
    const Range all{0, 80};
    ItemStates states;
    std::vector<ItemState> model(all.end());
    std::map<std::uint64_t, Span> rows;
    for (const auto& [first, span, tries] : steps) {
      const Range range{first % 64U, first % 64U + span % 16U};
      const ItemState state{.tries = tries % 3U};
      for (auto item = range.first(); item < range.end(); ++item) model[item] = state;
      const Range changed = states.set(range, state);
      rows.erase(rows.lower_bound(changed.first()), rows.lower_bound(changed.end()));
      for (const Span& one : states.in(changed)) {
        if (one.state != ItemState{}) rows[one.range.first()] = one;
      }
    }
    RC_ASSERT(rows.size() == states.pieces());
    std::vector<ItemState> unpacked;
    for (const Span& span : states.in(all)) {
      if (!unpacked.empty()) RC_ASSERT(unpacked.back() != span.state);
      if (span.state != ItemState{}) RC_ASSERT(rows.at(span.range.first()).range == span.range);
      unpacked.insert(unpacked.end(), length(span.range), span.state);
    }
    RC_ASSERT(unpacked == model);
  }));
}

}  // namespace
}  // namespace mesh
