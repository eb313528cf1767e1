// The keys of the blob book's rows, and which of them a replica has read while it lacks others.
#pragma once

#include <compare>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/ranges.hpp"
#include "base/state.hpp"
#include "schema/blob_book.hpp"
#include "schema/store.hpp"

namespace mesh {

struct Namer {
  msg::NamerSort sort = msg::NamerSort::job;
  std::uint64_t id = 0;

  /// The id is a job's, which names its files or its picture.
  bool is_of_job() const { return sort == msg::NamerSort::job || sort == msg::NamerSort::sum; }

  friend auto operator<=>(const Namer&, const Namer&) = default;

  MESH_STATE(sort, id)
};

/// The first 128 bits of a hash, which is what a row's key has room for.
using ShortHash = std::pair<std::uint64_t, std::uint64_t>;

namespace blob_rows {

/// So many namers in a run of ids are a band, and share a row for each blob. A program that all
/// jobs use thus has few rows.
constexpr std::uint64_t namers_per_band = 64;

ShortHash shorten(const std::string& hash);
std::uint64_t band_of(const Namer& namer);

msg::Key count();
msg::Key blob(const ShortHash& key);
msg::Key names(const Namer& namer, const ShortHash& key);

}  // namespace blob_rows

/// A row is known once it has been recalled, whether or not it was there. Memory is right about
/// such a row, and the disk about any other, since only known rows are changed.
class KnownBlobRows {
 public:
  bool knows(const msg::Key& row) const;

  // Each says whether the rows are known, and if not has them read by the next recall.
  bool want(const msg::Key& row);
  /// All rows of names in these bands.
  bool want(const Range& bands);

  bool is_reading() const { return !reading_.rows.empty() || !reading_.bands.empty(); }
  std::vector<msg::KeySpan> begin_reading();
  void end_reading();

  MESH_STATE(known_, lacking_, reading_)

 private:
  struct Place {
    msg::Space space = msg::Space::none;
    std::uint64_t a = 0;
    std::uint64_t b = 0;
    std::uint64_t c = 0;

    friend auto operator<=>(const Place&, const Place&) = default;

    MESH_STATE(space, a, b, c)
  };
  struct Part {
    std::set<Place> rows;
    RangeSet bands;

    MESH_STATE(rows, bands)
  };

  static Place place_of(const msg::Key& row) { return {row.space(), row.a(), row.b(), row.c()}; }

  Part known_;
  Part lacking_;
  Part reading_;
};

}  // namespace mesh
