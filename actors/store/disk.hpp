// What the store needs of a disk: ordered rows, transactions and frozen views.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/time.hpp"

namespace mesh {

/// A row's key, within one of the shelves that the store keeps apart.
struct DiskKey {
  std::uint8_t shelf = 0;
  std::uint8_t space = 0;
  std::uint64_t a = 0;
  std::uint64_t b = 0;
  std::uint64_t c = 0;

  friend auto operator<=>(const DiskKey&, const DiskKey&) = default;
};

/// Puts `value` at `key`, or erases from `key` through `erase_through`.
struct DiskChange {
  DiskKey key;
  std::optional<DiskKey> erase_through;
  ByteView value;
};

/// An error with Fault::unavailable may pass, as a full disk does. Any other means damage.
class Disk {
 public:
  /// Returns whether it wants the next row. The value lasts only for the call.
  using Visitor = std::function<bool(const DiskKey& key, ByteView value)>;

  /// The view that follows every write.
  static constexpr std::uint64_t live = 0;

  Disk() = default;
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  virtual ~Disk() = default;

  /// Whatever can be read afterwards is durable.
  virtual Result<> open() = 0;

  /// How long the caller must let pass before a write. A disk that blocks needs no such help.
  virtual Duration latency(bool sync) = 0;

  /// All or none. With `sync`, this and every earlier write survive a power cut.
  virtual Result<> write(const std::vector<DiskChange>& changes, bool sync) = 0;

  virtual Result<> read(std::uint64_t view, const DiskKey& first, const DiskKey& last,
                        const Visitor& visit) = 0;

  /// Freezes the rows as they are. The disk may drop a view that has become too dear to keep.
  virtual Result<> open_view(std::uint64_t view) = 0;
  virtual void close_view(std::uint64_t view) = 0;

  /// Whether there is slow housekeeping to do, for which no answer should wait.
  virtual bool untidy() const = 0;
  virtual void tidy() = 0;
};

}  // namespace mesh
