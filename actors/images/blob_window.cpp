// Moves the buffer when a view does not lie in it.
#include "images/blob_window.hpp"

#include <algorithm>

namespace mesh {

Result<ByteView> BlobWindow::view(std::uint64_t offset, std::size_t length) {
  invariant(length <= span_bytes, "a view fits in the window");
  const bool inside = offset >= start_ && offset - start_ <= held_.size() &&
                      length <= held_.size() - (offset - start_);
  if (!inside && read_) {
    auto bytes = read_(offset, span_bytes);
    if (!bytes) return bytes.error();
    start_ = offset;
    held_ = std::move(*bytes);
  }
  const ByteView rest = ByteView{held_}.subspan(std::min(offset - start_, held_.size()));
  return rest.first(std::min(length, rest.size()));
}

}  // namespace mesh
