// A worker actor's side of packs: it matches the files that a process left to its items' notes.
//
// A pack is named for its first item, and holds payloads back to back in item order. So the sizes
// in the notes and the size of the file say which items are in it, and no path or offset is taken
// from the process.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "base/ranges.hpp"
#include "schema/work.hpp"

namespace mesh {

/// Null if the item has none.
msg::Output* payload_of(msg::Note& note);

/// Fails an item, which then has no payload. An earlier reason stands.
void fail_note(msg::Note& note, std::string why);

/// Gives each payload before the position `end` its path and offset, and returns the positions that
/// each pack spans. The packs must be closed. One that holds more than its items' payloads is cut
/// to them, and an item whose bytes are not there fails.
std::vector<Range> place_payloads(std::deque<msg::Note>& notes, std::uint64_t end,
                                  const std::string& spool_prefix, std::uint64_t serial);

/// Removes a batch's packs that begin at this position or later.
void remove_packs(const std::string& spool_prefix, std::uint64_t serial, std::uint64_t position);

}  // namespace mesh
