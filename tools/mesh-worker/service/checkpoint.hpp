// The file that holds a saved view.
//
//   "MESHVIEW", the format's version, the heading's size, a CheckpointHeading, a checksum;
//   then the stream, with a checksum after each MiB and at its end.
//
// Numbers have 32 bits and are little-endian. Each checksum is the CRC-32C of all the heading and
// stream before it.
#pragma once

#include <functional>
#include <span>

#include "service/copy.hpp"

namespace mesh::worker {

/// Fills in the stream's bytes from `offset`, which is a multiple of view_chunk_bytes.
using StreamSource = std::function<Result<>(std::uint64_t offset, std::span<std::uint8_t> into)>;
using StreamSink = std::function<Result<>(std::uint64_t offset, ByteView bytes)>;

/// Writes a new file in the spool folder. Returns RunnerSaved, or Failure.
Payload save_checkpoint(Copy& copy, msg::CheckpointHeading heading, const StreamSource& source);

/// Reads the checkpoint that the copy starts from, which must be of its kind and layout, and within
/// its limit. Fault::bad_input says that it is not, or is missing or damaged.
Result<msg::CheckpointHeading> load_checkpoint(Copy& copy, const StreamSink& sink);

}  // namespace mesh::worker
