// The files of a trace: their names, and the records in them.
//
// A record is its body's length, its kind and a CRC-32C of both and the body, each 32 bits and
// little-endian, and then the body: a table of schema/trace.fbs.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "base/payload.hpp"
#include "schema/trace.hpp"

namespace mesh {

constexpr std::uint32_t trace_format = 1;
/// A step's number, divided by this, is its segment's.
constexpr std::uint64_t steps_per_segment = 1'000'000;

std::string segment_path(const std::string& folder, std::uint64_t number);

/// In ascending order.
Result<std::vector<std::uint64_t>> segments_in(const std::string& folder);

/// Returns how many bytes it added.
std::size_t append_record(Bytes& out, const Payload& record);

struct Segment {
  /// Its format is 0 if the file ends within it.
  msg::TraceHeader header;
  /// Each step has exactly one input.
  std::vector<std::variant<msg::TraceState, msg::TraceStep>> records;
  /// The part of a record at the end, as a kill or a full disk leaves it.
  std::size_t torn_bytes = 0;
};

/// Takes any bytes. A record that is whole but wrong is an error.
Result<Segment> read_segment(ByteView bytes);

}  // namespace mesh
