// A program's view as a file in memory, which its runner and its process both hold.
//
// The runner reads and writes it by system calls and never maps it, so it has no page tables to
// build or to tear down, and user code has no way to make it fault.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/payload.hpp"
#include "base/ranges.hpp"

namespace mesh {

/// Where a service's worker finds the file.
constexpr int view_descriptor = 3;

/// A ViewChunk that has been checked: its bytes, and the places in the view that they fill in turn.
struct ViewPieces {
  Payload chunk;
  /// Inside the chunk.
  ByteView bytes;
  std::vector<Range> places;
};

class ViewFile {
 public:
  /// Takes memory only for the pages that are written.
  static Result<ViewFile> create(std::uint64_t limit_bytes);

  ViewFile(Descriptor file, std::uint64_t limit_bytes)
      : file_(std::move(file)), limit_bytes_(limit_bytes) {}

  int descriptor() const { return file_.get(); }
  std::uint64_t limit_bytes() const { return limit_bytes_; }
  /// The limit, rounded up to whole pages of any size.
  std::uint64_t file_bytes() const;

  Result<> read(std::uint64_t offset, std::span<std::uint8_t> into) const;
  Result<> write(std::uint64_t offset, ByteView bytes) const;
  /// Makes the bytes zero, and gives their memory back.
  void clear(Range range) const;

  /// Fails unless it is a sound chunk of a ViewRound, and lies within the limit.
  Result<ViewPieces> pieces_of(const Payload& chunk) const;
  Result<> write(const ViewPieces& pieces) const;

  /// The last holder of the file frees its pages, which takes long enough to need a thread.
  void close_aside();

 private:
  Result<> check_room(std::uint64_t offset, std::uint64_t size) const;

  Descriptor file_;
  std::uint64_t limit_bytes_;
};

/// The ranges of one round of copying, cut into chunks. A chunk's layout is an offset and a length
/// for each of its pieces.
class ViewRound {
 public:
  /// Fails unless the ranges rise and lie within the limit.
  static Result<ViewRound> of(std::vector<Range> ranges, std::uint64_t limit_bytes);

  std::uint64_t bytes() const { return ends_.empty() ? 0 : ends_.back(); }
  Result<Payload> chunk(std::uint64_t index, const ViewFile& view) const;

 private:
  std::vector<Range> ranges_;
  /// For each range, the bytes in it and in those before it.
  std::vector<std::uint64_t> ends_;
};

}  // namespace mesh
