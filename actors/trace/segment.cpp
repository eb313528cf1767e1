// Names segments, and frames and verifies their records.
#include "trace/segment.hpp"

#include <dirent.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <memory>

#include "base/checksum.hpp"

namespace mesh {
namespace {

constexpr std::size_t word_bytes = 4;
constexpr std::size_t prefix_bytes = 3 * word_bytes;

std::string segment_name(std::uint64_t number) {
  return fmt::format("{:06}.trace", number);
}

void append_word(Bytes& out, std::uint32_t word) {
  for (unsigned shift = 0; shift < 32; shift += 8) {
    out.push_back(static_cast<std::uint8_t>(word >> shift));
  }
}

std::uint32_t word_at(ByteView bytes, std::size_t index) {
  std::uint32_t word = 0;
  for (std::size_t byte = 0; byte < word_bytes; ++byte) {
    word |= std::uint32_t{bytes[index * word_bytes + byte]} << (8 * byte);
  }
  return word;
}

bool add_record(Segment& segment, Kind kind, ByteView body) {
  if (segment.header.format == 0) {
    auto header = decode<msg::TraceHeader>(body);
    if (kind != kind_of<msg::TraceHeader> || !header || header->format == 0) return false;
    segment.header = std::move(*header);
  } else if (kind == kind_of<msg::TraceState>) {
    auto state = decode<msg::TraceState>(body);
    if (!state) return false;
    segment.records.emplace_back(std::move(*state));
  } else {
    auto step = decode<msg::TraceStep>(body);
    if (kind != kind_of<msg::TraceStep> || !step || step->input.size() != 1) return false;
    segment.records.emplace_back(std::move(*step));
  }
  return true;
}

}  // namespace

std::string segment_path(const std::string& folder, std::uint64_t number) {
  return folder + "/" + segment_name(number);
}

Result<std::vector<std::uint64_t>> segments_in(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  if (!listing) return system_failure("cannot read " + folder);
  std::vector<std::uint64_t> numbers;
  while (const dirent* entry = ::readdir(listing.get())) {
    const std::string_view name = entry->d_name;
    std::uint64_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (name == segment_name(number)) numbers.push_back(number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::size_t append_record(Bytes& out, const Payload& record) {
  const ByteView body = record.bytes();
  append_word(out, static_cast<std::uint32_t>(body.size()));
  append_word(out, record.kind());
  append_word(out, crc32c(body, crc32c(ByteView{out}.last(2 * word_bytes))));
  out.insert(out.end(), body.begin(), body.end());
  return prefix_bytes + body.size();
}

Result<Segment> read_segment(ByteView bytes) {
  if (bytes.size() >= prefix_bytes && word_at(bytes, 1) != kind_of<msg::TraceHeader>) {
    return bad_input("it is not a segment of a trace");
  }
  Segment segment;
  ByteView rest = bytes;
  while (rest.size() >= prefix_bytes && word_at(rest, 0) <= rest.size() - prefix_bytes) {
    const ByteView body = rest.subspan(prefix_bytes, word_at(rest, 0));
    if (word_at(rest, 2) != crc32c(body, crc32c(rest.first(2 * word_bytes))) ||
        !add_record(segment, word_at(rest, 1), body)) {
      // A power cut can leave a file longer than what reached it, and the rest reads as zeros.
      const ByteView later = rest.subspan(prefix_bytes + body.size() - 1);
      if (later.size() > 1 && std::all_of(later.begin(), later.end(), std::logical_not{})) break;
      const std::size_t offset = bytes.size() - rest.size();
      return bad_input("the record at byte {0} is damaged; a copy cut to {0} bytes can be read",
                       offset);
    }
    if (segment.header.format != trace_format) {
      return bad_input("it has format {}, and this build reads {}; use the build that wrote it",
                       segment.header.format, trace_format);
    }
    rest = rest.subspan(prefix_bytes + body.size());
  }
  segment.torn_bytes = rest.size();
  return segment;
}

}  // namespace mesh
