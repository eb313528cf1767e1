// Finds an item's inputs from its position, and reads any chunk of their stream.
#include "exec/parcel_reader.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "base/files.hpp"
#include "exec/job_files.hpp"
#include "exec/numbering.hpp"
#include "exec/processes.hpp"

namespace mesh {
namespace {

Result<Cells> cells_at(const std::string& item_list, std::uint64_t position) {
  if (item_list.empty()) return Cells{};
  const auto list = open_file(item_list, O_RDONLY);
  if (!list) return list.error();
  return read_item(
      [&](std::uint64_t offset, std::size_t size) { return read_at(list->get(), offset, size); },
      position);
}

}  // namespace

Payload ParcelReader::read(const msg::ReadParcel& read, const Asker& parcel, Instant now) {
  errno = 0;
  auto chunk = read_chunk(read, parcel, now);
  if (!chunk && is_shortage(errno)) chunk = unavailable("{}", chunk.error().message);
  if (!chunk || chunk->offset + chunk->bytes.size() == chunk->size) listings_.erase(parcel);
  return chunk ? Payload{*chunk} : Payload{chunk.error()};
}

void ParcelReader::forget(Instant until) {
  std::erase_if(listings_, [&](const auto& one) { return one.second.used <= until; });
}

Result<FolderPacker> ParcelReader::list(const msg::ReadParcel& read) const {
  const auto spec = decode<msg::JobSpec>(read.spec);
  if (!spec || !Numbering::sound(spec->segments)) return failure("the job's spec is damaged");
  const Numbering numbering(spec->segments);
  if (read.position >= numbering.count()) return failure("the job has no such item");
  auto cells = cells_at(read.item_list, read.position);
  if (!cells) return unavailable("{}", cells.error().message);
  const auto inputs = FilePatterns(*spec).inputs(
      {.number = numbering.number_at(read.position), .cells = std::move(*cells)});
  if (!inputs) return inputs.error();
  return FolderPacker::gather(*inputs, FolderPacker::Named::followed, settings_.spool);
}

Result<msg::ParcelChunk> ParcelReader::read_chunk(const msg::ReadParcel& read, const Asker& parcel,
                                                  Instant now) {
  auto found = listings_.find(parcel);
  if (found == listings_.end()) {
    auto packer = list(read);
    if (!packer) return packer.error();
    if (listings_.size() >= settings_.max_listed_parcels) {
      listings_.erase(std::min_element(listings_.begin(), listings_.end(),
                                       [](const auto& left, const auto& right) {
                                         return left.second.used < right.second.used;
                                       }));
    }
    found = listings_.emplace(parcel, Listing{.packer = std::move(*packer)}).first;
  }
  found->second.used = now;
  const FolderPacker& packer = found->second.packer;
  msg::ParcelChunk chunk{
      .size = packer.stream_bytes(), .version = packer.version(), .offset = read.offset};
  if (read.offset >= chunk.size) return failure("it has shrunk while it was being sent");
  chunk.bytes.resize(std::min(settings_.chunk_bytes, chunk.size - read.offset));
  if (const auto got = packer.read(read.offset, chunk.bytes); !got) return got.error();
  return chunk;
}

}  // namespace mesh
