// Finds an item's inputs from its position, and reads any chunk of their stream.
#include "files/parcel_disk.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "base/files.hpp"
#include "base/log.hpp"
#include "exec/job_files.hpp"
#include "exec/numbering.hpp"
#include "exec/processes.hpp"
#include "exec/service_files.hpp"
#include "files/settings.hpp"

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

void remove_or_warn(const std::string& path) {
  if (const auto removed = remove_tree(path); !removed) log::warning("{}", removed.error().message);
}

}  // namespace

ParcelDisk::ParcelDisk(std::string spool) : spool_(std::move(spool)) {
  for (const std::string& name : names_in(spool_)) {
    if (name.starts_with(files_folder_prefix)) leftovers_.push_back(spool_ + "/" + name);
  }
}

void ParcelDisk::receive(const Envelope& mail, Context& context) {
  dispatch<msg::ReadParcel, msg::RemoveFiles, msg::Tick, msg::Start>(
      mail.payload, [&](const auto& message) { on(message, context); });
  if (!listings_.empty() && !std::exchange(timer_set_, true)) {
    context.after(file_settings.listing_life, msg::Tick{});
  }
}

/// The courier and all workers start anew with this actor.
void ParcelDisk::on(const msg::Start& /*start*/, Context& /*context*/) {
  for (const std::string& path : leftovers_) remove_or_warn(path);
  leftovers_.clear();
}

void ParcelDisk::on(const msg::RemoveFiles& remove, Context& /*context*/) {
  remove_or_warn(files_folder(spool_, remove.folder));
}

void ParcelDisk::on(const msg::Tick& /*tick*/, Context& context) {
  timer_set_ = false;
  std::erase_if(listings_, [&](const auto& one) {
    return context.now() - one.second.used >= file_settings.listing_life;
  });
}

void ParcelDisk::on(const msg::ReadParcel& read, Context& context) {
  errno = 0;
  auto chunk = read_chunk(read, context);
  if (!chunk && is_shortage(errno)) chunk = unavailable("{}", chunk.error().message);
  if (!chunk || chunk->offset + chunk->bytes.size() == chunk->size) {
    listings_.erase(context.asker());
  }
  // A refusal too, so that it does not overtake the chunks before it.
  context.send_bulk(context.sender(), chunk ? Payload{*chunk} : Payload{chunk.error()},
                    context.tag());
}

Result<FolderPacker> ParcelDisk::list(const msg::ReadParcel& read) const {
  const auto spec = decode<msg::JobSpec>(read.spec);
  if (!spec || !Numbering::sound(spec->segments)) return failure("the job's spec is damaged");
  const Numbering numbering(spec->segments);
  if (read.position >= numbering.count()) return failure("the job has no such item");
  auto cells = cells_at(read.item_list, read.position);
  if (!cells) return unavailable("{}", cells.error().message);
  const auto inputs = FilePatterns(*spec).inputs(
      {.number = numbering.number_at(read.position), .cells = std::move(*cells)});
  if (!inputs) return inputs.error();
  return FolderPacker::gather(*inputs, FolderPacker::Named::followed, spool_);
}

Result<msg::ParcelChunk> ParcelDisk::read_chunk(const msg::ReadParcel& read,
                                                const Context& context) {
  auto found = listings_.find(context.asker());
  if (found == listings_.end()) {
    auto packer = list(read);
    if (!packer) return packer.error();
    if (listings_.size() >= file_settings.max_listed_parcels) {
      listings_.erase(std::min_element(listings_.begin(), listings_.end(),
                                       [](const auto& left, const auto& right) {
                                         return left.second.used < right.second.used;
                                       }));
    }
    found = listings_.emplace(context.asker(), Listing{.packer = std::move(*packer)}).first;
  }
  found->second.used = context.now();
  const FolderPacker& packer = found->second.packer;
  msg::ParcelChunk chunk{
      .size = packer.stream_bytes(), .version = packer.version(), .offset = read.offset};
  if (read.offset >= chunk.size) return failure("it has shrunk while it was being sent");
  chunk.bytes.resize(std::min(file_settings.chunk_bytes, chunk.size - read.offset));
  if (const auto got = packer.read(read.offset, chunk.bytes); !got) return got.error();
  return chunk;
}

}  // namespace mesh
