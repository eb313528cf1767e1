// Asks for a bounded number of ranges at a time, and never goes back.
#include "images/tile_pages.hpp"

#include <algorithm>

namespace mesh {
namespace {

/// Keeps a query within 64 KiB.
constexpr std::size_t asked_ranges = 4096;

}  // namespace

TilePage sort_page(msg::Results page, const RangeSet& taken) {
  TilePage sorted{.bare = taken};
  for (msg::Run& run : page.runs) {
    for (msg::Note& note : run.notes) {
      if (!sorted.bare.contains(note.position)) continue;
      const auto payload = std::find_if(note.outputs.begin(), note.outputs.end(), [](auto& one) {
        return one.stream == msg::Stream::payload;
      });
      if (note.failed) {
        sorted.failed.insert(only(note.position));
      } else if (payload != note.outputs.end()) {
        sorted.payloads.push_back({note.position, std::move(*payload)});
      } else {
        continue;
      }
      sorted.bare.erase(only(note.position));
    }
  }
  return sorted;
}

TileWalk::TileWalk(std::uint64_t count, const RangeSet& known) : wanted_{Range{0, count}} {
  wanted_.erase(known);
}

RangeSet TileWalk::asked() const {
  RangeSet first;
  for (const Range range : wanted_) {
    if (first.pieces() == asked_ranges) break;
    first.insert(range);
  }
  return first;
}

msg::ResultsQuery TileWalk::next_query(JobId job) const {
  return {.job = job, .wanted = asked().ranges()};
}

RangeSet TileWalk::advance(const msg::Results& page) {
  const RangeSet question = asked();
  RangeSet taken = RangeSet{page.covered}.within(question);
  if (page.more && !taken.empty()) {
    wanted_.erase(Range{0, taken.back().end()});
  } else {
    wanted_.erase(question);
  }
  return taken;
}

}  // namespace mesh
