// Lays a ViewChunk out from front to back. FlatBuffers' builder works from the back, and its sum
// would have to be known before its bytes.
#include "exec/view_chunk.hpp"

#include <algorithm>

#include "base/checksum.hpp"
#include "schema/runner.hpp"

namespace mesh {
namespace {

using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;

// The root's offset, the table's list of fields, the table, and then each vector after its length.
constexpr std::size_t fields_at = 4;
constexpr std::size_t fields_size = 10;
constexpr std::size_t table_at = 16;
constexpr std::size_t layout_field_at = 20;
constexpr std::size_t bytes_field_at = 24;
constexpr std::size_t sum_field_at = 28;
constexpr std::size_t table_size = 16;
constexpr std::size_t layout_at = 40;

template <class Number>
void put(std::span<std::uint8_t> buffer, std::size_t at, std::uint64_t number) {
  flatbuffers::WriteScalar(&buffer[at], static_cast<Number>(number));
}

void put_vector(std::span<std::uint8_t> buffer, std::size_t field_at, std::size_t elements_at,
                std::size_t count) {
  const std::size_t length_at = elements_at - sizeof(uoffset_t);
  put<uoffset_t>(buffer, field_at, length_at - field_at);
  put<uoffset_t>(buffer, length_at, count);
}

template <class Element>
ByteView content_of(const flatbuffers::Vector<Element>* vector) {
  if (vector == nullptr) return {};
  return {vector->Data(), vector->size() * sizeof(Element)};
}

std::uint32_t sum_of(const wire::ViewChunk& chunk) {
  return crc32c(content_of(chunk.bytes()), crc32c(content_of(chunk.layout())));
}

}  // namespace

bool all_zero(ByteView bytes) {
  return bytes.empty() ||
         (bytes.front() == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

ChunkDraft::ChunkDraft(std::span<const std::uint64_t> layout, std::size_t size)
    : bytes_at_(layout_at + layout.size_bytes() + sizeof(uoffset_t)),
      memory_(::operator new(bytes_at_ + size), [](void* memory) { ::operator delete(memory); }),
      buffer_(static_cast<std::uint8_t*>(memory_.get()), bytes_at_ + size) {
  std::fill_n(buffer_.begin(), bytes_at_, 0);
  put<uoffset_t>(buffer_, 0, table_at);
  put<voffset_t>(buffer_, fields_at, fields_size);
  put<voffset_t>(buffer_, fields_at + sizeof(voffset_t), table_size);
  put<voffset_t>(buffer_, fields_at + wire::ViewChunk::VT_LAYOUT, layout_field_at - table_at);
  put<voffset_t>(buffer_, fields_at + wire::ViewChunk::VT_BYTES, bytes_field_at - table_at);
  put<voffset_t>(buffer_, fields_at + wire::ViewChunk::VT_SUM, sum_field_at - table_at);
  put<flatbuffers::soffset_t>(buffer_, table_at, table_at - fields_at);
  put_vector(buffer_, layout_field_at, layout_at, layout.size());
  put_vector(buffer_, bytes_field_at, bytes_at_, size);
  for (std::size_t index = 0; index < layout.size(); ++index) {
    put<std::uint64_t>(buffer_, layout_at + index * sizeof(std::uint64_t), layout[index]);
  }
}

Payload ChunkDraft::finish() && {
  put<std::uint32_t>(buffer_, sum_field_at,
                     sum_of(*flatbuffers::GetRoot<wire::ViewChunk>(buffer_.data())));
  return {kind_of<msg::ViewChunk>, buffer_, std::move(memory_)};
}

Result<CheckedChunk> check_chunk(const Payload& payload) {
  const ByteView encoded = payload.bytes();
  flatbuffers::Verifier verifier(encoded.data(), encoded.size());
  if (!verifier.VerifyBuffer<wire::ViewChunk>(nullptr)) {
    return unavailable("a chunk of the view is damaged");
  }
  const auto& chunk = *flatbuffers::GetRoot<wire::ViewChunk>(encoded.data());
  if (sum_of(chunk) != chunk.sum()) return unavailable("a chunk of the view has a wrong checksum");
  CheckedChunk checked{.bytes = content_of(chunk.bytes())};
  if (checked.bytes.size() > view_chunk_bytes) return failure("a chunk of the view is over 1MiB");
  // The verifier does not see to it that a vector's elements are aligned.
  const ByteView layout = content_of(chunk.layout());
  for (std::size_t at = 0; at < layout.size(); at += sizeof(std::uint64_t)) {
    std::uint64_t number = 0;
    std::memcpy(&number, &layout[at], sizeof number);
    checked.layout.push_back(flatbuffers::EndianScalar(number));
  }
  return checked;
}

}  // namespace mesh
