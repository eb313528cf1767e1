// Marks lists of extents, and puts values together from them.
#include "store/segmented_value.hpp"

#include <set>

#include "base/checksum.hpp"
#include "base/payload.hpp"

namespace mesh {
namespace {

constexpr std::string_view segmented_mark = "\xFF\xFFSEGMNT";

}  // namespace

bool is_segmented(ByteView row) {
  return as_text(row).starts_with(segmented_mark);
}

Bytes segmented_row(const msg::SegmentedValue& stored) {
  Bytes row = encode(stored).copy();
  row.insert(row.begin(), segmented_mark.begin(), segmented_mark.end());
  return row;
}

Result<> assemble_value(ByteView row, const SegmentFolder& folder, Bytes& value) {
  const auto stored = decode<msg::SegmentedValue>(row.subspan(segmented_mark.size()));
  if (!stored) return unsound_segment_row(folder);
  value.clear();
  ByteView rest = stored->rest;
  std::set<std::uint64_t> segments;
  for (const msg::SegmentExtent& extent : stored->extents) {
    if (extent.at < value.size() || extent.at - value.size() > rest.size()) {
      return unsound_segment_row(folder);
    }
    const ByteView between = rest.first(extent.at - value.size());
    rest = rest.subspan(between.size());
    value.reserve(extent.at + extent.length + rest.size());
    value.insert(value.end(), between.begin(), between.end());
    value.resize(extent.at + extent.length);
    auto read = folder.read({extent.segment, extent.offset}, std::span{value}.last(extent.length));
    if (!read) return read;
    segments.insert(extent.segment);
  }
  value.insert(value.end(), rest.begin(), rest.end());
  if (crc32c(value) == stored->sum) return {};
  return failure("{} is damaged: a row does not match its checksum",
                 segments.size() == 1 ? folder.path_of(*segments.begin()) : folder.path());
}

Error unsound_segment_row(const SegmentFolder& folder) {
  return failure("{} is damaged: a row of it is unsound", folder.path());
}

}  // namespace mesh
