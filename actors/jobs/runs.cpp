// Operations on runs, in time that follows what they keep and not the items that they span.
#include "jobs/runs.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <iterator>
#include <span>
#include <utility>

#include "jobs/book_settings.hpp"
#include "schema/job_book.hpp"
#include "schema/job_book_builders.h"
#include "schema/leases_builders.h"

namespace mesh {
namespace {

/// Only commands are timed, so a program's failure counts as quick unless it is a timeout.
bool is_quick_failure(const msg::Note& note) {
  if (!note.failed) return false;
  if (note.wall_us == 0) return !note.why.starts_with("timed out");
  return note.wall_us < static_cast<std::uint64_t>(book_settings.quick_failure / 1us);
}

template <class Element, class PositionOf>
bool ascends_within(const std::vector<Element>& elements, const Range& range,
                    PositionOf position_of) {
  std::uint64_t lowest = range.first();
  for (const Element& element : elements) {
    if (position_of(element) < lowest || position_of(element) >= range.end()) return false;
    lowest = position_of(element) + 1;
  }
  return true;
}

/// How many values come before a position.
std::ptrdiff_t values_before(const msg::Run& run, std::uint64_t position) {
  if (!run.sparse) return static_cast<std::ptrdiff_t>(position - run.range.first());
  return std::lower_bound(run.positions.begin(), run.positions.end(), position) -
         run.positions.begin();
}

auto first_note_from(const msg::Run& run, std::uint64_t position) {
  return std::partition_point(run.notes.begin(), run.notes.end(),
                              [&](const msg::Note& note) { return note.position < position; });
}

template <class Element>
void move_to_end(std::vector<Element>& to, std::vector<Element>& from) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

/// Where the value of a position is, if one of the run's `count` values is that.
std::optional<std::size_t> index_of_value(const msg::Run& run, std::size_t count,
                                          std::uint64_t position) {
  const auto index = static_cast<std::size_t>(values_before(run, position));
  if (index >= count || (run.sparse && run.positions[index] != position)) return std::nullopt;
  return index;
}

/// Of a part of `run`, all but the values.
msg::Run sliced_head(const msg::Run& run, const Range& range) {
  msg::Run part{.range = overlap(run.range, range),
                .member = run.member,
                .attempt = run.attempt,
                .sparse = run.sparse,
                .variant = run.variant};
  if (is_empty(part.range)) return part;
  if (run.sparse) {
    part.positions.assign(run.positions.begin() + values_before(run, part.range.first()),
                          run.positions.begin() + values_before(run, part.range.end()));
  }
  part.notes.assign(first_note_from(run, part.range.first()),
                    first_note_from(run, part.range.end()));
  return part;
}

/// Calls `action` with a zero of the integer type of that many bytes. False if there is none.
template <class Action>
bool with_width(std::uint8_t width, Action action) {
  const auto offer = [&](auto zero) {
    if (sizeof zero == width) action(zero);
    return sizeof zero == width;
  };
  return offer(std::int8_t{}) || offer(std::int16_t{}) || offer(std::int32_t{}) ||
         offer(std::int64_t{});
}

/// The fewest bytes that hold each of them.
std::uint8_t width_of_values(std::span<const std::int64_t> values) {
  constexpr std::size_t stretch = 1024;
  std::uint64_t used_bits = 0;
  while (!values.empty() && used_bits <= INT32_MAX) {
    const auto some = values.first(std::min(values.size(), stretch));
    for (const auto value : some)
      used_bits |= static_cast<std::uint64_t>(value < 0 ? ~value : value);
    values = values.subspan(some.size());
  }
  const std::uint64_t bytes_with_sign = std::bit_width(used_bits) / 8 + 1;
  return static_cast<std::uint8_t>(std::bit_ceil(bytes_with_sign));
}

/// Whether values of that width are packed just as they lie in memory.
bool packs_as_it_is(std::uint8_t width) {
  return width == sizeof(std::int64_t) && std::endian::native == std::endian::little;
}

}  // namespace

msg::PackedRun pack(msg::Run run) {
  const std::vector<std::int64_t> values = std::exchange(run.values, {});
  msg::PackedRun packed{.width = width_of_values(values)};
  packed.run.push_back(std::move(run));
  if (packs_as_it_is(packed.width)) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(values.data());
    packed.values.assign(bytes, bytes + values.size() * packed.width);
    return packed;
  }
  packed.values.resize(values.size() * packed.width);
  with_width(packed.width, [&, out = packed.values.data()](auto narrow) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      narrow = flatbuffers::EndianScalar(static_cast<decltype(narrow)>(values[i]));
      std::memcpy(out + i * sizeof narrow, &narrow, sizeof narrow);
    }
  });
  return packed;
}

bool is_sound(const msg::PackedRun& packed) {
  if (packed.run.size() != 1 || !with_width(packed.width, [](auto /*narrow*/) {})) return false;
  const msg::Run& run = head_of(packed);
  const std::uint64_t values = run.sparse ? run.positions.size() : length(run.range);
  return !is_empty(run.range) && run.values.empty() && count_of_values(packed) == values &&
         packed.values.size() % packed.width == 0 &&
         ascends_within(run.positions, run.range, [](std::uint64_t at) { return at; }) &&
         ascends_within(run.notes, run.range, [](const auto& note) { return note.position; });
}

std::optional<msg::Run> unpack(msg::PackedRun packed) {
  if (!is_sound(packed)) return std::nullopt;
  msg::Run& run = packed.run.front();
  with_width(packed.width, [&](auto narrow) {
    run.values.resize(packed.values.size() / sizeof narrow);
    if (packs_as_it_is(packed.width) && !run.values.empty()) {
      std::memcpy(run.values.data(), packed.values.data(), run.values.size() * sizeof narrow);
      return;
    }
    for (std::size_t i = 0; i < run.values.size(); ++i) {
      std::memcpy(&narrow, &packed.values[i * sizeof narrow], sizeof narrow);
      run.values[i] = std::int64_t{flatbuffers::EndianScalar(narrow)};
    }
  });
  return std::move(run);
}

const msg::Run& head_of(const msg::PackedRun& packed) {
  return packed.run.front();
}

std::size_t count_of_values(const msg::PackedRun& packed) {
  return packed.values.size() / packed.width;
}

Bytes stored_row_of(const msg::PackedRun& packed) {
  // What is built first comes last, so the length of an empty vector of values ends the buffer.
  flatbuffers::FlatBufferBuilder builder;
  const auto values = builder.CreateVector(Bytes{});
  const auto head = wire::Run::Pack(builder, &head_of(packed));
  const auto run =
      wire::CreatePackedRun(builder, builder.CreateVector(&head, 1), packed.width, values);
  builder.Finish(wire::CreateStoredRun(builder, builder.CreateVector(&run, 1)));
  const ByteView fields{builder.GetBufferPointer(), builder.GetSize()};
  Bytes row;
  row.reserve(fields.size() + packed.values.size());
  row.assign(fields.begin(), fields.end());
  flatbuffers::WriteScalar(&row[fields.size() - sizeof(flatbuffers::uoffset_t)],
                           static_cast<flatbuffers::uoffset_t>(packed.values.size()));
  row.insert(row.end(), packed.values.begin(), packed.values.end());
  return row;
}

std::size_t weight(const msg::Run& run) {
  constexpr std::size_t table_bytes = 64;
  std::size_t bytes = table_bytes + (run.values.size() + run.positions.size()) * 8;
  for (const auto& note : run.notes) {
    bytes += table_bytes + note.why.size();
    for (const auto& output : note.outputs) {
      bytes += table_bytes + output.bytes.size() + output.hash.size();
    }
  }
  return bytes;
}

msg::Run slice(const msg::Run& run, const Range& range) {
  msg::Run part = sliced_head(run, range);
  if (is_empty(part.range)) return part;
  part.values.assign(run.values.begin() + values_before(run, part.range.first()),
                     run.values.begin() + values_before(run, part.range.end()));
  return part;
}

msg::PackedRun slice(const msg::PackedRun& packed, const Range& range) {
  msg::PackedRun part{.width = packed.width};
  const Range inside = part.run.emplace_back(sliced_head(head_of(packed), range)).range;
  if (is_empty(inside)) return part;
  const auto value_of = [&](std::uint64_t position) {
    return packed.values.begin() + values_before(head_of(packed), position) * packed.width;
  };
  part.values.assign(value_of(inside.first()), value_of(inside.end()));
  return part;
}

bool join(msg::Run& run, msg::Run& tail) {
  if (run.range.end() != tail.range.first() || run.sparse != tail.sparse ||
      run.member != tail.member || run.attempt != tail.attempt || run.variant != tail.variant) {
    return false;
  }
  run.range = {run.range.first(), tail.range.end()};
  move_to_end(run.positions, tail.positions);
  move_to_end(run.values, tail.values);
  move_to_end(run.notes, tail.notes);
  run.other_cpu_us += tail.other_cpu_us;
  run.other_peak_rss_bytes = std::max(run.other_peak_rss_bytes, tail.other_peak_rss_bytes);
  return true;
}

RangeSet failures_in(const msg::Run& run) {
  RangeSet failed;
  for (const auto& note : run.notes) {
    if (note.failed) failed.insert(only(note.position));
  }
  return failed;
}

std::uint64_t quick_failures_in(const msg::Run& run, const Range& range) {
  auto note = std::partition_point(run.notes.begin(), run.notes.end(),
                                   [&](const auto& one) { return one.position < range.first(); });
  std::uint64_t count = 0;
  for (; note != run.notes.end() && note->position < range.end(); ++note) {
    if (is_quick_failure(*note)) ++count;
  }
  return count;
}

std::int64_t value_at(const msg::Run& run, std::uint64_t position) {
  const auto index = index_of_value(run, run.values.size(), position);
  return index ? run.values[*index] : 0;
}

std::int64_t value_at(const msg::PackedRun& packed, std::uint64_t position) {
  const auto index = index_of_value(head_of(packed), count_of_values(packed), position);
  if (!index) return 0;
  std::int64_t value = 0;
  with_width(packed.width, [&, at = *index](auto narrow) {
    std::memcpy(&narrow, &packed.values[at * sizeof narrow], sizeof narrow);
    value = std::int64_t{flatbuffers::EndianScalar(narrow)};
  });
  return value;
}

}  // namespace mesh
