// Reads the rows after a start, a slice at a time, so that damage is found before they are needed.
#include <algorithm>

#include "base/log.hpp"
#include "store/damage.hpp"
#include "store/shelves.hpp"
#include "store/store.hpp"

namespace mesh {

void Store::begin_scrub(Context& context) {
  if (settings_.scrub_bytes == 0) return;
  scrub_from_ = {.shelf = local_shelf};
  scrub_left_bytes_ = settings_.scrub_bytes;
  wake(Alarm::scrub, settings_.scrub_pause, context);
}

void Store::scrub(Context& context) {
  // The disk checks each row that it reads.
  std::uint64_t bytes = 0;
  std::size_t rows = 0;
  std::optional<DiskKey> rest;
  const auto visit = [&](const DiskKey& key, ByteView value) {
    bytes += value.size() + row_overhead_bytes;
    if (++rows >= settings_.scrub_slice_rows || bytes >= settings_.scrub_slice_bytes) {
      rest = key_after(key);
    }
    return !rest;
  };
  const auto done = disk_->read(Disk::live, scrub_from_, end_of_shelf(scrub_from_.shelf), visit);
  if (!done && tells_of_damage(done.error().message)) {
    context.exit(done.error().message);
    return;
  }
  if (!done && done.error().fault != Fault::unavailable) {
    log::error("{}", done.error().message);
    return;
  }
  if (!done) {
    wake(Alarm::scrub, settings_.retry, context);
    return;
  }
  if (!rest && scrub_from_.shelf == local_shelf) rest = DiskKey{.shelf = shelf_};
  scrub_left_bytes_ -= std::min(bytes, scrub_left_bytes_);
  if (!rest || scrub_left_bytes_ == 0) return;
  scrub_from_ = *rest;
  // A large row counts as the slices that it would fill.
  const auto slices = std::max<std::uint64_t>(bytes / settings_.scrub_slice_bytes, 1);
  wake(Alarm::scrub, settings_.scrub_pause * static_cast<std::int64_t>(slices), context);
}

}  // namespace mesh
