// Links each rank's pieces within the file, so that memory holds two numbers for a rank.
#include "commands/rank_spool.hpp"

#include <cstring>

#include "base/files.hpp"
#include "base/payload.hpp"
#include "input/scratch_file.hpp"

namespace mesh::cli {
namespace {

struct Heading {
  std::uint64_t next = 0;
  std::uint64_t size = 0;
};

Error cannot_keep(const Error& error) {
  return failure(
      "cannot keep the later ranks' output in a temporary file: {}; set TMPDIR to a "
      "folder with room",
      error.message);
}

}  // namespace

Result<> RankSpool::add(const msg::OutputPiece& piece) {
  if (!file_) {
    auto made = scratch_file();
    if (!made) return made.error();
    file_ = std::move(*made);
  }
  const Payload packed = piece;
  const Heading heading{.size = packed.bytes().size()};
  Bytes record(sizeof heading);
  std::memcpy(record.data(), &heading, sizeof heading);
  record.insert(record.end(), packed.bytes().begin(), packed.bytes().end());
  if (const auto written = write_all(file_.get(), record); !written) {
    return cannot_keep(written.error());
  }
  const auto [chain, is_new] = chains_.try_emplace(piece.rank, Chain{size_, size_});
  const auto last = static_cast<off_t>(std::exchange(chain->second.last, size_));
  if (!is_new && ::pwrite(file_.get(), &size_, sizeof size_, last) < 0) {
    return cannot_keep(system_failure("cannot write"));
  }
  size_ += record.size();
  return {};
}

Result<std::optional<msg::OutputPiece>> RankSpool::take() {
  if (chains_.empty()) return std::optional<msg::OutputPiece>{};
  Chain& chain = chains_.begin()->second;
  Heading heading;
  if (::pread(file_.get(), &heading, sizeof heading, static_cast<off_t>(chain.first)) < 0) {
    return cannot_keep(system_failure("cannot read"));
  }
  const auto packed = read_at(file_.get(), chain.first + sizeof heading, heading.size);
  if (!packed) return cannot_keep(packed.error());
  auto piece = decode<msg::OutputPiece>(*packed);
  if (!piece) return cannot_keep(failure("it is damaged"));
  chain.first = heading.next;
  if (heading.next == 0) chains_.erase(chains_.begin());
  return piece;
}

}  // namespace mesh::cli
