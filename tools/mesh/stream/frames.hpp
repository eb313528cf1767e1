// The bodies of the frames of `mesh stream`. Their numbers have 64 bits and are little-endian.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace mesh::cli {

enum class StreamFrame : char {
  // From the client.
  add = 'A',
  cancel = 'X',
  close = 'Z',
  // To it.
  added = 'a',
  refused = 'e',
  results = 'r',
  running = 's',
  waiting = 'w',
  nowhere = 'n',
  ended = 'z'
};

constexpr std::size_t stream_word = sizeof(std::uint64_t);
/// The type, and the size of the body.
constexpr std::size_t stream_header_bytes = 1 + stream_word;

void append_stream_word(std::string& body, std::uint64_t number);
std::uint64_t stream_word_at(std::string_view body, std::size_t index);

/// Views into the body of an 'A'.
struct StreamedPart {
  std::string_view shared;
  std::vector<std::string_view> items;
};

Result<StreamedPart> parse_streamed_part(std::string_view body);

/// The body of an 'r', as it is gathered.
class ResultsBody {
 public:
  /// Where the next result's bytes are to be appended, before `add` is called for it.
  std::string& bytes() { return bytes_; }
  void add(std::uint64_t item, std::int64_t value, bool failed);

  bool empty() const { return failed_.empty(); }
  std::size_t size() const { return 3 * items_.size() + failed_.size() + bytes_.size(); }
  /// All that comes before `bytes`.
  std::string head() const;

 private:
  std::string items_;
  std::string values_;
  std::string failed_;
  std::string sizes_;
  std::string bytes_;
  std::size_t claimed_bytes_ = 0;
};

}  // namespace mesh::cli
