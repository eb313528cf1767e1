// Builds each message in a buffer of its final size, and hands that over.
#include "consensus/bulk_packing.hpp"

#include "schema/raft_builders.h"

namespace mesh {
namespace {

/// More than a message, an entry or a row takes beside its bytes.
constexpr std::size_t packed_fields_bytes = 160;

flatbuffers::Offset<wire::RaftEntry> build_entry(flatbuffers::FlatBufferBuilder& builder,
                                                 const Entry& entry, ByteView body) {
  const auto packed = builder.CreateVector(body.data(), body.size());
  return wire::CreateRaftEntry(builder, entry.term, entry.type, entry.request, entry.wall_ms,
                               entry.command.kind(), packed);
}

Payload release_built(Kind kind, flatbuffers::FlatBufferBuilder& builder,
                      flatbuffers::Offset<void> root) {
  builder.Align(alignof(std::uint64_t));
  builder.Finish(root);
  const ByteView bytes{builder.GetBufferPointer(), builder.GetSize()};
  if (bytes.size() < large_payload_bytes) return {kind, to_bytes(bytes)};
  return {kind, bytes, std::make_shared<const flatbuffers::DetachedBuffer>(builder.Release())};
}

}  // namespace

Bytes pack_entry(const Entry& entry) {
  // What is built first comes last, so the length of an empty body ends the buffer.
  flatbuffers::FlatBufferBuilder builder(packed_fields_bytes);
  builder.Finish(build_entry(builder, entry, as_bytes("")));
  const ByteView fields{builder.GetBufferPointer(), builder.GetSize()};
  const ByteView body = entry.command.bytes();
  Bytes packed;
  packed.reserve(fields.size() + body.size());
  packed.assign(fields.begin(), fields.end());
  flatbuffers::WriteScalar(&packed[fields.size() - sizeof(flatbuffers::uoffset_t)],
                           static_cast<flatbuffers::uoffset_t>(body.size()));
  packed.insert(packed.end(), body.begin(), body.end());
  return packed;
}

Payload pack_append(const msg::RaftAppend& append, std::span<const Entry> entries) {
  if (entries.empty()) return append;
  std::size_t bytes = 2 * packed_fields_bytes;
  for (const Entry& entry : entries) bytes += packed_fields_bytes + entry.command.bytes().size();
  flatbuffers::FlatBufferBuilder builder(bytes);
  std::vector<flatbuffers::Offset<wire::RaftEntry>> built;
  built.reserve(entries.size());
  for (const Entry& entry : entries) {
    built.push_back(build_entry(builder, entry, entry.command.bytes()));
  }
  const auto list = builder.CreateVector(built);
  const auto root =
      wire::CreateRaftAppend(builder, append.term, append.prev_index, append.prev_term, list,
                             append.commit, append.everywhere, append.round, append.poll);
  return release_built(kind_of<msg::RaftAppend>, builder, root.Union());
}

Payload pack_persist(const msg::Persist& persist) {
  std::size_t bytes = 2 * packed_fields_bytes;
  for (const msg::Row& row : persist.staged) bytes += packed_fields_bytes + row.value.size();
  for (const msg::RowChange& one : persist.changes) bytes += packed_fields_bytes + one.value.size();
  flatbuffers::FlatBufferBuilder builder(bytes);
  return release_built(kind_of<msg::Persist>, builder,
                       wire::Persist::Pack(builder, &persist).Union());
}

}  // namespace mesh
