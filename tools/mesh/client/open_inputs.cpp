// Sends a part inline or as a blob, and reads single inputs back.
#include "client/open_inputs.hpp"

#include <algorithm>
#include <map>

#include "client/blobs.hpp"
#include "exec/input_part.hpp"
#include "input/item_file.hpp"
#include "schema/inputs.hpp"

namespace mesh::cli {
namespace {

/// Results arrive from several leases at a time, and each is in a page of its own.
constexpr std::size_t kept_input_bytes = std::size_t{16} << 20U;

ReadBlob reader_of_bytes(const Bytes& whole) {
  return [&whole](std::uint64_t offset, std::size_t length) -> Result<Bytes> {
    const ByteView rest = ByteView{whole}.subspan(std::min<std::uint64_t>(offset, whole.size()));
    return to_bytes(rest.first(std::min(length, rest.size())));
  };
}

class AddedValues {
 public:
  AddedValues(Client& client, JobId job) : client_(client), job_(job) {}

  Result<std::optional<std::string>> operator()(std::uint64_t position) {
    if (part_with(position) == nullptr) {
      if (const auto read = read_page(position); !read) return read.error();
    }
    const msg::AddedPart* added = part_with(position);
    if (added == nullptr) return failure("job {} has no item {}", raw(job_), position + 1);
    if (!added->blob.empty() && added->blob != blob_) {
      blob_ = added->blob;
      read_blob_ = with_page_cache(blob_reader(client_, blob_));
    }
    const ReadBlob read_inline = reader_of_bytes(added->part);
    auto value = read_part_item(added->blob.empty() ? read_inline : read_blob_,
                                position - added->first, ItemFileLimits::value_bytes);
    if (!value) return value.error();
    if (*value && (*value)->find('\0') != std::string::npos) value->reset();
    return std::move(*value);
  }

 private:
  const msg::AddedPart* part_with(std::uint64_t position) const {
    auto found = parts_.upper_bound(position);
    if (found == parts_.begin()) return nullptr;
    const msg::AddedPart& added = (--found)->second;
    return position - added.first < added.count ? &added : nullptr;
  }

  Result<> read_page(std::uint64_t position) {
    auto page = client_.ask<msg::Inputs>(msg::InputsQuery{.job = job_, .position = position},
                                         {.outwait_stale_refusal = true});
    if (!page) return page.error();
    if (kept_bytes_ > kept_input_bytes) {
      parts_.clear();
      kept_bytes_ = 0;
    }
    for (msg::AddedPart& added : page->parts) {
      kept_bytes_ += sizeof added + added.part.size();
      parts_.try_emplace(std::uint64_t{added.first}, std::move(added));
    }
    return {};
  }

  Client& client_;
  JobId job_;
  /// By first position.
  std::map<std::uint64_t, msg::AddedPart> parts_;
  std::size_t kept_bytes_ = 0;
  std::string blob_;
  ReadBlob read_blob_;
};

}  // namespace

Result<std::uint64_t> add_part(Client& client, JobId job, std::string_view shared,
                               std::span<const std::string_view> items, bool close) {
  msg::AddItems add{.job = job, .count = items.size(), .close = close};
  if (!items.empty()) {
    auto part = encode_part(shared, items);
    if (!part) return part.error();
    if (part->size() <= max_inline_part_bytes) {
      add.part = std::move(*part);
    } else if (auto hash = upload_blob(client, reader_of_bytes(*part))) {
      add.blob = std::move(*hash);
    } else {
      return hash.error();
    }
  }
  const auto added = client.ask<msg::ItemsAdded>(add);
  if (!added) return added.error();
  return added->first;
}

ReadValue value_reader(Client& client, JobId job) {
  return AddedValues{client, job};
}

}  // namespace mesh::cli
