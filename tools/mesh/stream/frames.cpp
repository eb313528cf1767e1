// Takes an 'A' apart, and puts an 'r' together.
#include "stream/frames.hpp"

#include <flatbuffers/base.h>

#include <cstring>
#include <utility>

namespace mesh::cli {

void append_stream_word(std::string& body, std::uint64_t number) {
  number = flatbuffers::EndianScalar(number);
  body.append(reinterpret_cast<const char*>(&number), stream_word);
}

std::uint64_t stream_word_at(std::string_view body, std::size_t index) {
  std::uint64_t number = 0;
  std::memcpy(&number, &body[index * stream_word], stream_word);
  return flatbuffers::EndianScalar(number);
}

Result<StreamedPart> parse_streamed_part(std::string_view body) {
  const auto mismatch = [size = body.size()] {
    return bad_input("the sizes inside an 'A' frame do not add up to its {} bytes", size);
  };
  if (body.size() < 2 * stream_word) return mismatch();
  const std::uint64_t count = stream_word_at(body, 0);
  const std::uint64_t shared_bytes = stream_word_at(body, 1);
  body.remove_prefix(2 * stream_word);
  if (shared_bytes > body.size() || count > (body.size() - shared_bytes) / stream_word) {
    return mismatch();
  }
  StreamedPart part{.shared = body.substr(0, shared_bytes)};
  const std::string_view sizes = body.substr(shared_bytes, count * stream_word);
  body.remove_prefix(shared_bytes + sizes.size());
  part.items.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    const std::uint64_t size = stream_word_at(sizes, index);
    if (size > body.size()) return mismatch();
    part.items.push_back(body.substr(0, size));
    body.remove_prefix(size);
  }
  if (!body.empty()) return mismatch();
  return part;
}

void ResultsBody::add(std::uint64_t item, std::int64_t value, bool failed) {
  append_stream_word(items_, item);
  append_stream_word(values_, static_cast<std::uint64_t>(value));
  failed_ += failed ? '\1' : '\0';
  append_stream_word(sizes_, bytes_.size() - claimed_bytes_);
  claimed_bytes_ = bytes_.size();
}

std::string ResultsBody::head() const {
  std::string head;
  append_stream_word(head, failed_.size());
  return head.append(items_).append(values_).append(failed_).append(sizes_);
}

}  // namespace mesh::cli
