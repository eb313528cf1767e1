// Writes and reads checkpoints, a chunk at a time.
#include "service/checkpoint.hpp"

#include <fcntl.h>
#include <sys/random.h>

#include <cerrno>
#include <cstdio>

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/formats.hpp"
#include "base/units.hpp"
#include "exec/view_chunk.hpp"
#include "user.hpp"

namespace mesh::worker {
namespace {

constexpr std::string_view magic = "MESHVIEW";
constexpr std::uint32_t format_version = 1;
constexpr std::size_t number_bytes = sizeof(std::uint32_t);
constexpr std::size_t preamble_bytes = magic.size() + 2 * number_bytes;

void append_number(Bytes& bytes, std::uint64_t number) {
  for (std::size_t index = 0; index < number_bytes; ++index) {
    bytes.push_back(static_cast<std::uint8_t>(number >> (8 * index)));
  }
}

std::uint32_t number_at(ByteView bytes, std::size_t at) {
  std::uint32_t number = 0;
  std::memcpy(&number, &bytes[at], number_bytes);
  return flatbuffers::EndianScalar(number);
}

Result<> write_file(Copy& copy, int file, const msg::CheckpointHeading& heading,
                    const StreamSource& source) {
  const Payload encoded = heading;
  Bytes block = to_bytes(as_bytes(magic));
  append_number(block, format_version);
  append_number(block, encoded.bytes().size());
  block.insert(block.end(), encoded.bytes().begin(), encoded.bytes().end());
  std::uint32_t sum = 0;
  for (std::uint64_t offset = 0;; offset += view_chunk_bytes) {
    sum = crc32c(block, sum);
    append_number(block, sum);
    if (auto written = write_all(file, block); !written) return written;
    if (offset >= heading.stream_bytes) return {};
    copy.channel.leave_if_closed();
    block.resize(std::min(view_chunk_bytes, heading.stream_bytes - offset));
    if (auto filled = source(offset, block); !filled) return filled;
  }
}

class Reader {
 public:
  explicit Reader(Descriptor file) : file_(std::move(file)) {}

  /// The next `size` bytes, if the checksum after them is right.
  Result<Bytes> block(std::size_t size) {
    auto bytes = read_at(file_.get(), offset_, size + number_bytes);
    if (!bytes) return failure("the checkpoint: {}", bytes.error().message);
    if (bytes->size() < size + number_bytes) return bad_input("the checkpoint is cut short");
    sum_ = crc32c(ByteView{*bytes}.first(size), sum_);
    if (sum_ != number_at(*bytes, size)) {
      return bad_input("the checkpoint is damaged: a checksum is wrong after byte {}", offset_);
    }
    offset_ += bytes->size();
    bytes->resize(size);
    return bytes;
  }

  Result<msg::CheckpointHeading> heading() {
    const auto preamble = read_at(file_.get(), 0, preamble_bytes);
    if (!preamble) return failure("the checkpoint: {}", preamble.error().message);
    if (preamble->size() < preamble_bytes || !as_text(*preamble).starts_with(magic)) {
      return bad_input("the checkpoint is damaged: it does not begin as one");
    }
    if (const std::uint32_t version = number_at(*preamble, magic.size());
        version != format_version) {
      return bad_input("{}", newer_format("the checkpoint", version, format_version).message);
    }
    const std::size_t size = number_at(*preamble, magic.size() + number_bytes);
    const auto bytes = block(preamble_bytes + std::min(size, max_frame_bytes));
    if (!bytes) return bytes.error();
    auto decoded = decode<msg::CheckpointHeading>(ByteView{*bytes}.subspan(preamble_bytes));
    if (!decoded) return bad_input("the checkpoint is damaged: its heading cannot be read");
    return std::move(*decoded);
  }

 private:
  Descriptor file_;
  std::uint64_t offset_ = 0;
  std::uint32_t sum_ = 0;
};

Result<> check_fit(const Copy& copy, const msg::CheckpointHeading& heading) {
  const msg::ServiceSpec& spec = copy.spec();
  if (heading.folder != copy.work().programs.empty()) {
    return bad_input("the checkpoint is of a {}, and the service is not one",
                     heading.folder ? "command" : "program");
  }
  if (heading.layout != spec.layout) {
    return bad_input("the checkpoint has layout {}, and the program has {}", heading.layout,
                     spec.layout);
  }
  if (!heading.folder && heading.view_bytes > spec.view_limit_bytes) {
    return bad_input("the checkpoint's view of {} is over the program's limit of {}",
                     format_size(heading.view_bytes), format_size(spec.view_limit_bytes));
  }
  return {};
}

}  // namespace

Payload save_checkpoint(Copy& copy, msg::CheckpointHeading heading, const StreamSource& source) {
  std::array<std::uint64_t, 2> unique{};
  if (::getentropy(unique.data(), sizeof unique) != 0)
    return system_failure("cannot save the view");
  heading.unique = {unique.begin(), unique.end()};
  heading.layout = copy.spec().layout;
  const std::string name = fmt::format("/service{}-{:x}.view", raw(copy.start.instance), unique[0]);
  // One name for all its drafts, so that a process which is killed leaves at most one behind.
  const std::string draft = fmt::format("{}/service{}.draft", copy.spool, raw(copy.start.instance));
  const auto file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  Result<> saved = file ? write_file(copy, file->get(), heading, source) : file.error();
  if (saved && std::rename(draft.c_str(), (copy.spool + name).c_str()) != 0) {
    saved = system_failure("cannot rename " + draft);
  }
  if (saved) {
    return msg::RunnerSaved{.path = copy.setup.spool + name, .view_bytes = heading.view_bytes};
  }
  ::unlink(draft.c_str());
  return failure("cannot save the view in {}: {}", copy.spool, saved.error().message);
}

Result<msg::CheckpointHeading> load_checkpoint(Copy& copy, const StreamSink& sink) {
  Descriptor file(::open(copy.start.checkpoint.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT) return bad_input("the checkpoint's file is missing");
  if (!file) return system_failure("cannot open the checkpoint");
  give_back(copy.start.checkpoint);
  Reader reader(std::move(file));
  auto heading = reader.heading();
  if (!heading) return heading;
  if (const Result<> fits = check_fit(copy, *heading); !fits) return fits.error();
  for (std::uint64_t offset = 0; offset < heading->stream_bytes; offset += view_chunk_bytes) {
    copy.channel.leave_if_closed();
    const auto bytes = reader.block(std::min(view_chunk_bytes, heading->stream_bytes - offset));
    if (!bytes) return bytes.error();
    if (const Result<> taken = sink(offset, *bytes); !taken) return taken.error();
  }
  return heading;
}

}  // namespace mesh::worker
