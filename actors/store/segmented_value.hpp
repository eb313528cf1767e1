// The row that stands for a value which lies in segments.
#pragma once

#include "schema/persist.hpp"
#include "store/segment_folder.hpp"

namespace mesh {

/// A user's value for which this holds has to be stored as such a row too.
bool is_segmented(ByteView row);

Bytes segmented_row(const msg::SegmentedValue& stored);

/// Reads the value that such a row stands for, and checks it.
Result<> assemble_value(ByteView row, const SegmentFolder& folder, Bytes& value);

Error unsound_segment_row(const SegmentFolder& folder);

}  // namespace mesh
