// Writes and reads frames.
#include "base/frame.hpp"

#include <cstring>

#include "schema/base_builders.h"

namespace mesh {
namespace {

constexpr std::size_t header_bytes = sizeof(std::uint32_t);

/// A buffer that one large frame grew is given back, so an idle connection stays small. One that
/// has doubled to hold a chunk of 1 MiB is kept, or each chunk of a stream would be copied again.
constexpr std::size_t kept_capacity_bytes = std::size_t{9} << 18U;

/// Kept ahead of the first header, so that the frame behind it can be read where it lies.
constexpr std::size_t lead_bytes = alignof(std::uint64_t) - header_bytes;

void append_length(Bytes& stream, std::size_t length) {
  const std::uint32_t little = flatbuffers::EndianScalar(static_cast<std::uint32_t>(length));
  stream.resize(stream.size() + header_bytes);
  std::memcpy(&stream[stream.size() - header_bytes], &little, header_bytes);
}

std::optional<Envelope> read_frame(ByteView bytes) {
  Bytes aligned;
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(std::uint64_t) != 0) {
    aligned = to_bytes(bytes);
    bytes = aligned;
  }
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  if (!verifier.VerifyBuffer<wire::Frame>(nullptr)) return std::nullopt;
  const auto* frame = flatbuffers::GetRoot<wire::Frame>(bytes.data());
  const auto* body = frame->body();
  return Envelope{.from = local(frame->from_role(), frame->from_key()),
                  .to = local(frame->to_role(), frame->to_key()),
                  .tag = frame->tag(),
                  .payload = {frame->kind(),
                              body == nullptr ? Bytes{} : to_bytes({body->data(), body->size()})},
                  .cause = frame->cause()};
}

}  // namespace

void append_frame(Bytes& stream, const Envelope& envelope) {
  const ByteView body = envelope.payload.bytes();
  // What is built first comes last. So the frame is built around an empty body, whose length ends
  // it, and the real body is copied only once.
  flatbuffers::FlatBufferBuilder builder(128);
  const auto packed = builder.CreateVector(body.data(), 0);
  builder.Finish(wire::CreateFrame(builder, envelope.from.role, envelope.from.key, envelope.to.role,
                                   envelope.to.key, envelope.tag, envelope.payload.kind(), packed,
                                   envelope.cause));
  const ByteView fields{builder.GetBufferPointer(), builder.GetSize() - header_bytes};
  append_length(stream, builder.GetSize() + body.size());
  stream.insert(stream.end(), fields.begin(), fields.end());
  append_length(stream, body.size());
  stream.insert(stream.end(), body.begin(), body.end());
}

void FrameReader::feed(ByteView bytes) {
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
  const ByteView unread = ByteView{buffer_}.subspan(consumed_);
  if (unread.size() < header_bytes) return std::optional<Envelope>{};
  std::uint32_t length = 0;
  std::memcpy(&length, unread.data(), header_bytes);
  length = flatbuffers::EndianScalar(length);
  if (length > limit_bytes_) {
    return bad_input("a frame of {} bytes is over the limit of {}", length, limit_bytes_);
  }
  if (unread.size() < header_bytes + length) return std::optional<Envelope>{};
  auto frame = read_frame(unread.subspan(header_bytes, length));
  if (!frame) return bad_input("a frame is damaged");
  consumed_ += header_bytes + length;
  return frame;
}

}  // namespace mesh
