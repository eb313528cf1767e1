// Writes and reads the parts of a rank's checkpoint, a piece at a time.
#include "rank_program/checkpoint_file.hpp"

#include <fcntl.h>
#include <sys/random.h>

#include <cerrno>

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/formats.hpp"

namespace mesh::worker {
namespace {

/// What has just been summed is still in the cache when it is copied.
constexpr std::size_t piece_bytes = std::size_t{256} << 10U;

static_assert(std::has_unique_object_representations_v<RankHeading>, "it may have no padding");

ByteView bytes_of(const RankHeading& heading) {
  return {reinterpret_cast<const std::uint8_t*>(&heading), sizeof heading};
}

std::uint32_t sum_of(const RankHeading& heading) {
  return crc32c(bytes_of(heading).first(offsetof(RankHeading, sum)));
}

Result<> read_summed(int file, std::uint64_t offset, std::span<std::uint8_t> into,
                     std::uint32_t& sum) {
  while (!into.empty()) {
    const ssize_t got =
        ::pread(file, into.data(), std::min(into.size(), piece_bytes), static_cast<off_t>(offset));
    if (got < 0) return system_failure("cannot read the checkpoint");
    if (got == 0) return failure("the checkpoint is cut short");
    sum = crc32c(into.first(static_cast<std::size_t>(got)), sum);
    into = into.subspan(static_cast<std::size_t>(got));
    offset += static_cast<std::uint64_t>(got);
  }
  return {};
}

Error damaged(std::string_view part) {
  return failure("the checkpoint is damaged: the checksum of its {} is wrong", part);
}

}  // namespace

int write_summed(int file, std::uint64_t offset, ByteView bytes, std::uint32_t& sum) {
  while (!bytes.empty()) {
    const ssize_t put = ::pwrite(file, bytes.data(), std::min(bytes.size(), piece_bytes),
                                 static_cast<off_t>(offset));
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) return errno;
    sum = crc32c(bytes.first(static_cast<std::size_t>(put)), sum);
    bytes = bytes.subspan(static_cast<std::size_t>(put));
    offset += static_cast<std::uint64_t>(put);
  }
  return 0;
}

int write_heading(int file, RankHeading heading) {
  if (::getentropy(heading.unique.data(), sizeof heading.unique) != 0) return errno;
  heading.sum = sum_of(heading);
  if (::ftruncate(file, static_cast<off_t>(heading.file_bytes())) != 0) return errno;
  std::uint32_t unused = 0;
  return write_summed(file, 0, bytes_of(heading), unused);
}

Result<RankCheckpointReader> RankCheckpointReader::open(const msg::RankBegin& begin) {
  Descriptor file(::open(begin.checkpoint.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT) return failure("the checkpoint's file is missing");
  if (!file) return system_failure("cannot open the checkpoint");
  RankCheckpointReader reader(std::move(file));
  Result<> sound = reader.read_heading(begin);
  if (sound) sound = reader.read_traffic([](const msg::RankTraffic& /*piece*/) {});
  if (!sound) return sound.error();
  return reader;
}

Result<> RankCheckpointReader::read_heading(const msg::RankBegin& begin) {
  const RankHeading own;
  std::uint32_t unused = 0;
  const std::span into{reinterpret_cast<std::uint8_t*>(&heading_), sizeof heading_};
  if (auto read = read_summed(file_.get(), 0, into, unused); !read) return read;
  if (heading_.magic != own.magic) {
    return failure("the checkpoint is damaged: it does not begin as one");
  }
  if (heading_.format != own.format) {
    return newer_format("the checkpoint", heading_.format, own.format);
  }
  if (heading_.sum != sum_of(heading_)) return damaged("heading");
  if (heading_.rank != begin.rank || heading_.ranks != begin.ranks) {
    return failure("the checkpoint is of rank {} of {}, and this is rank {} of {}", heading_.rank,
                   heading_.ranks, begin.rank, begin.ranks);
  }
  return {};
}

Result<> RankCheckpointReader::read_view(std::span<std::uint8_t> into) const {
  std::uint32_t sum = 0;
  if (auto read = read_summed(file_.get(), RankHeading::view_offset, into, sum); !read) return read;
  return sum == heading_.view_sum ? Result<>{} : damaged("view");
}

Result<> RankCheckpointReader::read_traffic(
    const std::function<void(const msg::RankTraffic&)>& take) const {
  std::uint32_t sum = 0;
  msg::RankTraffic piece;
  for (std::uint64_t done = 0; !piece.last; done += piece.bytes.size()) {
    piece.bytes.resize(std::min<std::uint64_t>(piece_bytes, heading_.traffic_bytes - done));
    auto read = read_summed(file_.get(), heading_.traffic_offset() + done, piece.bytes, sum);
    if (!read) return read;
    piece.last = done + piece.bytes.size() == heading_.traffic_bytes;
    if (piece.last && sum != heading_.traffic_sum) return damaged("messages");
    take(piece);
  }
  return {};
}

}  // namespace mesh::worker
