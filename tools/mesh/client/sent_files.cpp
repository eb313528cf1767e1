// Streams the files from where they are, with no copy on this host.
#include "client/sent_files.hpp"

#include <cstdlib>
#include <memory>

#include "client/blobs.hpp"
#include "exec/job_files.hpp"

namespace mesh::cli {
namespace {

Error in_send(const Error& error) {
  return bad_input("--send: {}", error.message);
}

Result<ReadBlob> stream_of(const msg::JobSpec& spec) {
  auto sources = sent_sources(spec);
  if (!sources) return in_send(sources.error());
  const char* scratch = std::getenv("TMPDIR");
  auto gathered = FolderPacker::gather(std::move(*sources), FolderPacker::Named::followed,
                                       scratch != nullptr ? scratch : "/tmp");
  if (!gathered) return in_send(gathered.error());
  const auto packer = std::make_shared<const FolderPacker>(std::move(*gathered));
  return ReadBlob{[packer](std::uint64_t offset, std::size_t length) -> Result<Bytes> {
    if (offset >= packer->stream_bytes()) return Bytes{};
    Bytes bytes(std::min<std::uint64_t>(length, packer->stream_bytes() - offset));
    if (const auto read = packer->read(offset, bytes); !read) return in_send(read.error());
    return bytes;
  }};
}

}  // namespace

Result<std::string> upload_sent_files(Client& client, const msg::JobSpec& spec) {
  const auto stream = stream_of(spec);
  return stream ? upload_blob(client, *stream) : stream.error();
}

Result<std::string> hash_of_sent_files(const msg::JobSpec& spec) {
  const auto stream = stream_of(spec);
  return stream ? hash_of(*stream) : stream.error();
}

}  // namespace mesh::cli
