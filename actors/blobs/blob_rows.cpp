// Makes keys, and moves rows from lacking through reading to known.
#include "blobs/blob_rows.hpp"

#include <charconv>

#include "base/ids.hpp"

namespace mesh {

ShortHash blob_rows::shorten(const std::string& hash) {
  constexpr std::size_t digits = 16;
  ShortHash key;
  if (hash.size() < 2 * digits) return key;
  std::from_chars(hash.data(), hash.data() + digits, key.first, 16);
  std::from_chars(hash.data() + digits, hash.data() + 2 * digits, key.second, 16);
  return key;
}

std::uint64_t blob_rows::band_of(const Namer& namer) {
  constexpr unsigned id_bits = 58;
  return std::uint64_t{raw(namer.sort)} << id_bits | namer.id / namers_per_band;
}

msg::Key blob_rows::count() {
  return {msg::Space::blob_count, 0, 0, 0};
}

msg::Key blob_rows::blob(const ShortHash& key) {
  return {msg::Space::blobs, key.first, key.second, 0};
}

msg::Key blob_rows::names(const Namer& namer, const ShortHash& key) {
  return {msg::Space::blob_names, band_of(namer), key.first, key.second};
}

bool KnownBlobRows::knows(const msg::Key& row) const {
  return known_.rows.contains(place_of(row)) ||
         (row.space() == msg::Space::blob_names && known_.bands.contains(row.a()));
}

bool KnownBlobRows::want(const msg::Key& row) {
  if (knows(row)) return true;
  if (!reading_.rows.contains(place_of(row))) lacking_.rows.insert(place_of(row));
  return false;
}

bool KnownBlobRows::want(const Range& bands) {
  RangeSet unknown{bands};
  unknown.erase(known_.bands);
  if (unknown.empty()) return true;
  unknown.erase(reading_.bands);
  lacking_.bands.insert(unknown);
  return false;
}

std::vector<msg::KeySpan> KnownBlobRows::begin_reading() {
  reading_ = std::exchange(lacking_, {});
  std::vector<msg::KeySpan> spans;
  for (const Place& place : reading_.rows) {
    const msg::Key row{place.space, place.a, place.b, place.c};
    spans.push_back({.first = row, .last = row});
  }
  for (const Range bands : reading_.bands) {
    spans.push_back({.first = {msg::Space::blob_names, bands.first(), 0, 0},
                     .last = {msg::Space::blob_names, bands.end() - 1, UINT64_MAX, UINT64_MAX}});
  }
  return spans;
}

void KnownBlobRows::end_reading() {
  known_.rows.merge(reading_.rows);
  known_.bands.insert(reading_.bands);
  reading_ = {};
}

}  // namespace mesh
