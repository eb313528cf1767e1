// Samples what is written at even distances, and looks for those samples at every offset.
#include "store/recent_bytes.hpp"

#include <algorithm>
#include <cstring>

namespace mesh {
namespace {

struct RepeatSettings {
  /// With blocks of 4 KiB, they reach back over 32 MiB: all that a leader leaves uncommitted.
  unsigned slot_bits = 13;
  /// A search covers three samples, since a later one may have taken a slot, and then leaps. A
  /// run begins near the start of its row, or of what follows the repeat before it.
  std::size_t search_blocks = 3;
  std::size_t leap_blocks = 256;
  /// Less is not worth an extent and a read of its own.
  std::size_t min_repeat_blocks = 4;
  /// Compared at once, within the processor's cache.
  std::size_t piece_bytes = 64U << 10U;
};
constexpr RepeatSettings repeat_settings;

std::uint64_t print_of_sample(const std::uint8_t* sample) {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  std::memcpy(&low, sample, sizeof low);
  std::memcpy(&high, sample + sizeof low, sizeof high);
  return (low + 1) * 0x9E3779B97F4A7C15U + high * 0xBF58476D1CE4E5B9U;
}

std::size_t slot_of_print(std::uint64_t print) {
  return print >> (64U - repeat_settings.slot_bits);
}

std::uint16_t tag_of_print(std::uint64_t print) {
  return static_cast<std::uint16_t>(print >> (48U - repeat_settings.slot_bits));
}

}  // namespace

void RecentBytes::note(const SegmentPlace& place, ByteView bytes) {
  samples_.resize(std::size_t{1} << repeat_settings.slot_bits);
  tags_.resize(samples_.size());
  // Backwards, so that of bytes that repeat themselves the first sample stays, and leads furthest.
  for (std::size_t left = bytes.size() / block_bytes_; left > 0; --left) {
    const std::size_t at = (left - 1) * block_bytes_;
    const std::uint64_t print = print_of_sample(&bytes[at]);
    tags_[slot_of_print(print)] = tag_of_print(print);
    samples_[slot_of_print(print)] = {
        print, {place.segment, place.offset + at}, {place.offset, bytes.size()}};
  }
}

std::optional<RecentBytes::Repeat> RecentBytes::find(ByteView value, std::size_t from,
                                                     const SegmentFolder& files) {
  const std::size_t min_repeat_bytes = repeat_settings.min_repeat_blocks * block_bytes_;
  if (samples_.empty() || value.size() - from < min_repeat_bytes) return {};
  const std::size_t last = value.size() - sample_bytes;
  for (std::size_t start = from; start < last;
       start += repeat_settings.leap_blocks * block_bytes_) {
    const std::size_t end = std::min(last, start + repeat_settings.search_blocks * block_bytes_);
    for (std::size_t at = next_candidate(value, start, end); at < end;
         at = next_candidate(value, at + 1, end)) {
      const std::uint64_t print = print_of_sample(&value[at]);
      const Sample& sample = samples_[slot_of_print(print)];
      if (sample.print != print || sample.among.length == 0) continue;
      const Repeat repeat = extend(value, from, at, sample, files);
      if (repeat.length >= min_repeat_bytes) return repeat;
      // Bytes that are all alike would lead to the same sample at every offset.
      at += block_bytes_ / 2;
    }
  }
  return {};
}

std::size_t RecentBytes::next_candidate(ByteView value, std::size_t at, std::size_t end) const {
  for (; at < end; ++at) {
    const std::uint64_t print = print_of_sample(&value[at]);
    if (tags_[slot_of_print(print)] == tag_of_print(print)) return at;
  }
  return end;
}

RecentBytes::Repeat RecentBytes::extend(ByteView value, std::size_t from, std::size_t at,
                                        const Sample& sample, const SegmentFolder& files) {
  piece_.resize(repeat_settings.piece_bytes);
  const std::uint64_t before = sample.place.offset - sample.among.offset;
  const std::size_t lowest = at - std::min<std::uint64_t>(at - from, before);
  const std::size_t highest =
      at + std::min<std::uint64_t>(value.size() - at, sample.among.length - before);
  const auto place_of = [&](std::size_t byte) {
    return SegmentPlace{sample.place.segment, sample.place.offset + byte - at};
  };
  std::size_t end = at;
  for (bool alike = true; alike && end < highest;) {
    const auto stored = std::span{piece_}.first(std::min(piece_.size(), highest - end));
    if (!files.read(place_of(end), stored)) break;
    const ByteView own = value.subspan(end, stored.size());
    alike = std::memcmp(own.data(), stored.data(), own.size()) == 0;
    const auto stop =
        alike ? own.end() : std::mismatch(own.begin(), own.end(), stored.begin()).first;
    end += static_cast<std::size_t>(stop - own.begin());
  }
  std::size_t begin = at;
  for (bool alike = true; alike && begin > lowest;) {
    const auto stored = std::span{piece_}.first(std::min(piece_.size(), begin - lowest));
    if (!files.read(place_of(begin - stored.size()), stored)) break;
    const ByteView own = value.subspan(begin - stored.size(), stored.size());
    alike = std::memcmp(own.data(), stored.data(), own.size()) == 0;
    const auto stop =
        alike ? own.rend() : std::mismatch(own.rbegin(), own.rend(), stored.rbegin()).first;
    begin -= static_cast<std::size_t>(stop - own.rbegin());
  }
  return {begin, end - begin, place_of(begin)};
}

}  // namespace mesh
