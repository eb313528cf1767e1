// Uploads and reads blobs in chunks.
#include "client/blobs.hpp"

#include <algorithm>
#include <list>

#include "base/files.hpp"
#include "base/sha256.hpp"
#include "schema/blobs.hpp"

namespace mesh::cli {
namespace {

const Asking whole_blob{.patience = whole_blob_patience};

/// An item list is read at four places at a time, and results arrive from several leases.
constexpr std::size_t cached_pages = 32;
constexpr std::size_t page_bytes = std::size_t{256} << 10U;
constexpr int upload_tries = 3;

Result<> write_blob(Client& client, const ReadBlob& content, const std::string& hash) {
  for (std::uint64_t offset = 0;; offset += blob_chunk_bytes) {
    auto chunk = content(offset, blob_chunk_bytes);
    if (!chunk) return chunk.error();
    const bool last = chunk->size() < blob_chunk_bytes;
    const msg::BlobWrite write{
        .hash = hash, .offset = offset, .bytes = std::move(*chunk), .last = last};
    if (last) {
      const auto here = client.ask<msg::BlobHere>(write, whole_blob);
      return here ? Result<>{} : here.error();
    }
    if (const auto done = client.ask<msg::Done>(write); !done) return done.error();
  }
}

Result<> write_and_secure(Client& client, const ReadBlob& content, const std::string& hash) {
  if (auto written = write_blob(client, content, hash); !written) return written;
  const auto secured = client.ask<msg::BlobSecured>(
      msg::BlobSecure{.hash = hash, .spread = msg::Copies::majority}, whole_blob);
  return secured ? Result<>{} : secured.error();
}

class PageCache {
 public:
  explicit PageCache(ReadBlob source) : source_(std::move(source)) {}

  Result<Bytes> operator()(std::uint64_t offset, std::size_t length) {
    Bytes bytes;
    while (bytes.size() < length) {
      const std::uint64_t at = offset + bytes.size();
      if (const auto brought = bring_to_front(at / page_bytes); !brought) return brought.error();
      const ByteView page = pages_.front().bytes;
      if (at % page_bytes >= page.size()) break;
      const ByteView rest = page.subspan(at % page_bytes);
      const ByteView part = rest.first(std::min(rest.size(), length - bytes.size()));
      bytes.insert(bytes.end(), part.begin(), part.end());
    }
    return bytes;
  }

 private:
  struct Page {
    std::uint64_t index = 0;
    Bytes bytes;
  };

  Result<> bring_to_front(std::uint64_t index) {
    const auto found = std::find_if(pages_.begin(), pages_.end(),
                                    [&](const Page& page) { return page.index == index; });
    if (found != pages_.end()) {
      pages_.splice(pages_.begin(), pages_, found);
      return {};
    }
    auto bytes = source_(index * page_bytes, page_bytes);
    if (!bytes) return bytes.error();
    if (pages_.size() == cached_pages) pages_.pop_back();
    pages_.push_front({index, std::move(*bytes)});
    return {};
  }

  ReadBlob source_;
  std::list<Page> pages_;
};

}  // namespace

Result<std::string> hash_of(const ReadBlob& content) {
  Sha256 hash;
  for (std::uint64_t offset = 0;; offset += blob_chunk_bytes) {
    const auto chunk = content(offset, blob_chunk_bytes);
    if (!chunk) return chunk.error();
    hash.add(*chunk);
    if (chunk->size() < blob_chunk_bytes) return hash.finish();
  }
}

Result<std::string> upload_blob(Client& client, int file) {
  return upload_blob(client, [file](std::uint64_t offset, std::size_t length) {
    return read_at(file, offset, length);
  });
}

Result<std::string> upload_blob(Client& client, const ReadBlob& content) {
  auto hash = hash_of(content);
  if (!hash) return hash;
  for (int tries = 1;; ++tries) {
    const std::uint64_t breaks = client.breaks();
    const auto written = write_and_secure(client, content, *hash);
    if (written) return hash;
    // A member that restarted, or another in its place, lacks the chunks so far.
    const bool restarted = client.breaks() != breaks && client.connected();
    if (!restarted || tries == upload_tries) return written.error();
  }
}

ReadBlob blob_reader(Client& client, std::string hash, std::vector<MemberId> holders,
                     Duration patience) {
  msg::BlobRead read{.hash = std::move(hash), .holders = std::move(holders)};
  return
      [&client, read, patience](std::uint64_t offset, std::size_t length) mutable -> Result<Bytes> {
        read.offset = offset;
        read.length = length;
        auto answer = client.ask<msg::BlobBytes>(read, {.patience = patience});
        if (!answer) return answer.error();
        return std::move(answer->bytes);
      };
}

ReadBlob with_page_cache(ReadBlob source) {
  return PageCache{std::move(source)};
}

}  // namespace mesh::cli
