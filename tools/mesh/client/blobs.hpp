// Files on their way to the fleet as blobs, and items read back from one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "client/client.hpp"
#include "exec/item_list.hpp"

namespace mesh::cli {

/// The most that one request carries.
constexpr std::size_t blob_chunk_bytes = std::size_t{1} << 20U;

/// Returns the file's hash once a majority of voters has it on disk.
Result<std::string> upload_blob(Client& client, int file);
Result<std::string> upload_blob(Client& client, const ReadBlob& content);

Result<std::string> hash_of(const ReadBlob& content);

/// The member may have to sync, copy or fetch the whole blob before it answers.
constexpr Duration whole_blob_patience = 10min;

/// The client must outlive the result.
ReadBlob blob_reader(Client& client, std::string hash, std::vector<MemberId> holders = {},
                     Duration patience = whole_blob_patience);

/// Keeps the last few pages that were read, so that a walk through a blob takes few requests and
/// constant memory.
ReadBlob with_page_cache(ReadBlob source);

}  // namespace mesh::cli
