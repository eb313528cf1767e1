// Writes and reads frames.
#include "base/frame.hpp"

#include <algorithm>
#include <cstring>

#include "schema/base_builders.h"

namespace mesh {
namespace {

constexpr std::size_t header_bytes = sizeof(std::uint32_t);

/// A buffer that a burst has grown is given back, so an idle connection stays small.
constexpr std::size_t kept_capacity_bytes = std::size_t{9} << 18U;

/// Room for a whole large frame is reserved once this part of it has arrived.
constexpr std::size_t earnest_parts = 128;
/// More than a Frame's own fields take.
constexpr std::size_t most_field_bytes = 128;

/// Kept ahead of the first header, so that the frame behind it can be read where it lies.
constexpr std::size_t lead_bytes = alignof(std::uint64_t) - header_bytes;

void append_length(Bytes& stream, std::size_t length) {
  const std::uint32_t little = flatbuffers::EndianScalar(static_cast<std::uint32_t>(length));
  stream.resize(stream.size() + header_bytes);
  std::memcpy(&stream[stream.size() - header_bytes], &little, header_bytes);
}

bool lies_aligned(ByteView bytes) {
  return reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(std::uint64_t) == 0;
}

/// If `bytes` have an owner, the payload may share them.
std::optional<Envelope> read_frame(ByteView bytes, std::shared_ptr<const void> owner = {}) {
  Bytes aligned;
  if (!lies_aligned(bytes)) {
    aligned = to_bytes(bytes);
    bytes = aligned;
    owner.reset();
  }
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  if (!verifier.VerifyBuffer<wire::Frame>(nullptr)) return std::nullopt;
  const auto* frame = flatbuffers::GetRoot<wire::Frame>(bytes.data());
  const auto* packed = frame->body();
  const ByteView body = packed == nullptr ? ByteView{} : ByteView{packed->data(), packed->size()};
  // Queues are bounded by the sizes of their payloads, so none may hold much more than that.
  const bool shares = owner && lies_aligned(body) && bytes.size() - body.size() <= most_field_bytes;
  return Envelope{.from = local(frame->from_role(), frame->from_key()),
                  .to = local(frame->to_role(), frame->to_key()),
                  .tag = frame->tag(),
                  .payload = shares ? Payload{frame->kind(), body, std::move(owner)}
                                    : Payload{frame->kind(), to_bytes(body)},
                  .cause = frame->cause()};
}

}  // namespace

void append_frame_head(Bytes& stream, const Envelope& envelope) {
  const ByteView body = envelope.payload.bytes();
  // What is built first comes last. So the frame is built around an empty body, whose length ends
  // it, and the real body follows, on a boundary at which it can be read in place.
  flatbuffers::FlatBufferBuilder builder(most_field_bytes);
  builder.Align(alignof(std::uint64_t));
  const auto packed = builder.CreateVector(body.data(), 0);
  builder.Finish(wire::CreateFrame(builder, envelope.from.role, envelope.from.key, envelope.to.role,
                                   envelope.to.key, envelope.tag, envelope.payload.kind(), packed,
                                   envelope.cause));
  const ByteView fields{builder.GetBufferPointer(), builder.GetSize() - header_bytes};
  append_length(stream, builder.GetSize() + body.size());
  stream.insert(stream.end(), fields.begin(), fields.end());
  append_length(stream, body.size());
}

void append_frame(Bytes& stream, const Envelope& envelope) {
  const ByteView body = envelope.payload.bytes();
  if (stream.empty()) stream.reserve(most_field_bytes + body.size());
  append_frame_head(stream, envelope);
  stream.insert(stream.end(), body.begin(), body.end());
}

void FrameReader::feed(ByteView bytes) {
  const ByteView missing = bytes.first(std::min(bytes.size(), large_length_ - large_.size()));
  large_.insert(large_.end(), missing.begin(), missing.end());
  bytes = bytes.subspan(missing.size());
  if (consumed_ == buffer_.size()) {
    buffer_.resize(lead_bytes);
    if (buffer_.capacity() > kept_capacity_bytes) buffer_.shrink_to_fit();
  } else {
    buffer_.erase(buffer_.begin() + lead_bytes,
                  buffer_.begin() + static_cast<std::ptrdiff_t>(consumed_));
  }
  consumed_ = lead_bytes;
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
}

Result<std::optional<Envelope>> FrameReader::next() {
  if (large_length_ > 0) return take_large();
  const ByteView unread = ByteView{buffer_}.subspan(consumed_);
  if (unread.size() < header_bytes) return std::optional<Envelope>{};
  std::uint32_t length = 0;
  std::memcpy(&length, unread.data(), header_bytes);
  length = flatbuffers::EndianScalar(length);
  if (length > limit_bytes_) {
    return bad_input("a frame of {} bytes is over the limit of {}", length, limit_bytes_);
  }
  const ByteView arrived = unread.subspan(header_bytes);
  if (arrived.size() < length) {
    if (length >= large_payload_bytes && arrived.size() >= length / earnest_parts) {
      large_length_ = length;
      large_.reserve(length);
      large_.assign(arrived.begin(), arrived.end());
      consumed_ = buffer_.size();
    }
    return std::optional<Envelope>{};
  }
  auto frame = read_frame(arrived.first(length));
  if (!frame) return bad_input("a frame is damaged");
  consumed_ += header_bytes + length;
  return frame;
}

Result<std::optional<Envelope>> FrameReader::take_large() {
  if (large_.size() < large_length_) return std::optional<Envelope>{};
  const auto whole = std::make_shared<Bytes>(std::exchange(large_, {}));
  auto frame = read_frame(*whole, whole);
  if (!frame) {
    // Nothing behind it is ever read.
    large_ = std::move(*whole);
    return bad_input("a frame is damaged");
  }
  large_length_ = 0;
  return frame;
}

}  // namespace mesh
