// Writes and reads frames.
#include "base/frame.hpp"

#include <cstring>

namespace mesh {
namespace {

constexpr std::size_t header_bytes = sizeof(std::uint32_t);

/// A buffer that one large frame grew is given back, so an idle connection stays small.
constexpr std::size_t kept_capacity_bytes = std::size_t{1} << 20U;

}  // namespace

void append_frame(Bytes& stream, const Envelope& envelope) {
  const ByteView body = envelope.payload.bytes();
  flatbuffers::FlatBufferBuilder builder(body.size() + 128);
  const auto packed = builder.CreateVector(body.data(), body.size());
  builder.Finish(wire::CreateFrame(builder, envelope.from.role, envelope.from.key, envelope.to.role,
                                   envelope.to.key, envelope.tag, envelope.payload.kind(), packed,
                                   envelope.cause));
  const std::uint32_t length = flatbuffers::EndianScalar(builder.GetSize());
  const std::size_t start = stream.size();
  stream.resize(start + header_bytes);
  std::memcpy(&stream[start], &length, header_bytes);
  stream.insert(stream.end(), builder.GetBufferPointer(),
                builder.GetBufferPointer() + builder.GetSize());
}

void FrameReader::feed(ByteView bytes) {
  buffer_.erase(buffer_.begin(), buffer_.begin() + static_cast<std::ptrdiff_t>(consumed_));
  consumed_ = 0;
  if (buffer_.empty() && buffer_.capacity() > kept_capacity_bytes) buffer_.shrink_to_fit();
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
  auto frame = decode<msg::Frame>(unread.subspan(header_bytes, length));
  if (!frame) return bad_input("a frame is damaged");
  consumed_ += header_bytes + length;
  return std::optional{Envelope{.from = local(frame->from_role, frame->from_key),
                                .to = local(frame->to_role, frame->to_key),
                                .tag = frame->tag,
                                .payload = {frame->kind, std::move(frame->body)},
                                .cause = frame->cause}};
}

}  // namespace mesh
