// Parses arrays and merges their parts into ascending segments.
#include "input/array.hpp"

#include <algorithm>
#include <charconv>

#include "show/text.hpp"

namespace mesh::cli {
namespace {

using msg::Segment;
using Segments = std::vector<Segment>;

constexpr std::size_t quoted_bytes = 60;

std::uint64_t last_of(const Segment& segment) {
  return segment.first() + (segment.count() - 1) * segment.step();
}

Result<std::uint64_t> parse_number(std::string_view text, std::string_view part) {
  text = trimmed(text);
  std::uint64_t number = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), number);
  if (text.empty() || parsed.ptr != text.end()) {
    return bad_input("'{}' is not a number or a range; write it like 7, 1-100 or 1-100:2",
                     shortened(part, quoted_bytes));
  }
  if (parsed.ec != std::errc{} || number >= item_limit) {
    return bad_input("'{}' goes too high; numbers go up to {}", shortened(part, quoted_bytes),
                     item_limit - 1);
  }
  return number;
}

Result<Segment> parse_part(std::string_view part) {
  const std::size_t dash = part.find('-');
  const auto first = parse_number(part.substr(0, dash), part);
  if (!first) return first.error();
  if (dash == std::string_view::npos) return Segment{*first, 1, 1};
  const std::string_view rest = part.substr(dash + 1);
  const std::size_t colon = rest.find(':');
  const auto last = parse_number(rest.substr(0, colon), part);
  if (!last) return last.error();
  const auto step =
      parse_number(colon == std::string_view::npos ? "1" : rest.substr(colon + 1), part);
  if (!step) return step.error();
  if (*last < *first) return bad_input("'{}' runs backwards; write {}-{}", part, *last, *first);
  if (*step == 0) return bad_input("'{}' has a step of 0; a step is at least 1", part);
  return Segment{*first, *step, (*last - *first) / *step + 1};
}

/// The numbers of a segment that lie in a span which begins inside it. The count may be 0.
Segment clip(const Segment& segment, const Range& span) {
  const std::uint64_t skipped =
      (span.first() - segment.first() + segment.step() - 1) / segment.step();
  const std::uint64_t first = segment.first() + skipped * segment.step();
  if (first >= span.end()) return {};
  return {first, segment.step(), (span.end() - 1 - first) / segment.step() + 1};
}

/// Adds numbers above all earlier ones, to the last segment if they continue it.
void append(Segments& segments, const Segment& next) {
  if (!segments.empty()) {
    Segment& last = segments.back();
    const std::uint64_t gap = next.first() - last_of(last);
    if ((last.count() == 1 || last.step() == gap) && (next.count() == 1 || next.step() == gap)) {
      last = {last.first(), gap, last.count() + next.count()};
      return;
    }
  }
  segments.emplace_back(next.first(), next.count() == 1 ? 1 : next.step(), next.count());
}

/// Unites segments one span at a time, where a span is a stretch in which none begins or ends.
class Union {
 public:
  Result<Segments> of(Segments parts) {
    std::sort(parts.begin(), parts.end(), [](const Segment& left, const Segment& right) {
      return left.first() < right.first();
    });
    std::vector<std::uint64_t> edges;
    for (const Segment& part : parts) edges.insert(edges.end(), {part.first(), last_of(part) + 1});
    std::sort(edges.begin(), edges.end());
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());

    Segments open;
    auto waiting = parts.begin();
    for (std::size_t edge = 0; edge + 1 < edges.size(); ++edge) {
      const Range span{edges[edge], edges[edge + 1]};
      std::erase_if(open, [&](const Segment& part) { return last_of(part) < span.first(); });
      while (waiting != parts.end() && waiting->first() == span.first()) open.push_back(*waiting++);
      if (const auto added = add_span(open, span); !added) return added.error();
      if (united_.size() > ArrayLimits::segments) {
        return bad_input(
            "the numbers form more than {} ranges; list them in a file for --each-line",
            ArrayLimits::segments);
      }
    }
    return std::move(united_);
  }

 private:
  Result<> add_span(const Segments& open, const Range& span) {
    Segments inside;
    for (const Segment& part : open) {
      if (const Segment clipped = clip(part, span); clipped.count() > 0) inside.push_back(clipped);
    }
    if (inside.empty()) return {};
    const Segment finest = *std::min_element(
        inside.begin(), inside.end(),
        [](const Segment& left, const Segment& right) { return left.step() < right.step(); });
    std::erase_if(inside, [&](const Segment& part) {
      return part.first() % finest.step() == finest.first() % finest.step() &&
             (part.count() == 1 || part.step() % finest.step() == 0);
    });
    if (inside.empty()) {
      append(united_, finest);
      return {};
    }
    inside.push_back(finest);
    return interleave(inside);
  }

  Result<> interleave(const Segments& parts) {
    std::vector<std::uint64_t> numbers;
    for (const Segment& part : parts) {
      if (part.count() > budget_) {
        return bad_input("steps interleave over more than {} numbers; submit each as its own job",
                         ArrayLimits::interleaved_numbers);
      }
      budget_ -= part.count();
      for (std::uint64_t index = 0; index < part.count(); ++index) {
        numbers.push_back(part.first() + index * part.step());
      }
    }
    std::sort(numbers.begin(), numbers.end());
    numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
    for (const std::uint64_t number : numbers) append(united_, {number, 1, 1});
    return {};
  }

  Segments united_;
  std::uint64_t budget_ = ArrayLimits::interleaved_numbers;
};

}  // namespace

Result<Array> parse_array(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  Array array;
  if (const std::size_t percent = text.find('%'); percent != std::string_view::npos) {
    const auto cap = parse_number(text.substr(percent + 1), text);
    if (!cap || *cap == 0) return bad_input("% takes a count of at least 1, last, as in 1-100%8");
    array.max_running = *cap;
    text = text.substr(0, percent);
  }
  Segments parts;
  RangeSet unbroken;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    const auto part = parse_part(trimmed(text.substr(start, end - start)));
    if (!part) return part.error();
    if (part->step() == 1) {
      unbroken.insert(Range{part->first(), part->first() + part->count()});
    } else {
      parts.push_back(*part);
    }
    start = end + 1;
  }
  for (const Range range : unbroken) parts.emplace_back(range.first(), 1, length(range));
  auto segments = Union{}.of(std::move(parts));
  if (!segments) return segments.error();
  array.segments = std::move(*segments);
  return array;
}

Result<RangeSet> select_items(std::string_view text, const Numbering& numbering) {
  const auto array = parse_array(text);
  if (!array) return array.error();
  if (array->max_running != 0) return bad_input("% belongs to --array; leave it out");
  RangeSet positions;
  std::uint64_t pieces = 0;
  for (const Segment& segment : array->segments) {
    const bool unbroken = segment.step() == 1;
    const std::uint64_t count = unbroken ? 1 : segment.count();
    pieces += count;
    if (pieces > ArrayLimits::segments) {
      return bad_input("it names more than {} separate ranges; name fewer at a time",
                       ArrayLimits::segments);
    }
    for (std::uint64_t index = 0; index < count; ++index) {
      const std::uint64_t first = segment.first() + index * segment.step();
      positions.insert(numbering.positions_of({first, first + (unbroken ? segment.count() : 1)}));
    }
  }
  if (positions.empty()) return bad_input("the job has no item {}", shortened(text, quoted_bytes));
  return positions;
}

}  // namespace mesh::cli
