// Envelopes as length-prefixed frames on a byte stream.
#pragma once

#include <cstddef>
#include <optional>

#include "base/envelope.hpp"
#include "base/error.hpp"

namespace mesh {

/// No message is larger, so no peer can make a member allocate more for one frame.
constexpr std::size_t max_frame_bytes = std::size_t{16} << 20U;

/// Appends one frame. The members in the addresses stay behind: the connection says who they are.
void append_frame(Bytes& stream, const Envelope& envelope);
/// Appends all of a frame but its payload's bytes, which must follow.
void append_frame_head(Bytes& stream, const Envelope& envelope);

/// Cuts a stream into envelopes. It touches memory only for bytes that have arrived, and reserves
/// it only in proportion to them.
class FrameReader {
 public:
  explicit FrameReader(std::size_t limit_bytes = max_frame_bytes) : limit_bytes_(limit_bytes) {}

  void set_limit(std::size_t limit_bytes) { limit_bytes_ = limit_bytes; }
  void feed(ByteView bytes);

  /// The next envelope, or nothing until more is fed. After an error the stream is useless.
  Result<std::optional<Envelope>> next();

 private:
  Result<std::optional<Envelope>> take_large();

  std::size_t limit_bytes_;
  /// A large frame gathers here, ahead of all in `buffer_`, and then is its payload's memory.
  Bytes large_;
  std::size_t large_length_ = 0;
  Bytes buffer_;
  std::size_t consumed_ = 0;
};

}  // namespace mesh
