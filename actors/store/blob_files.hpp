// The files that hold blobs, and the drafts from which they are made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/state_folder.hpp"

namespace mesh {

/// 64 lower-case hex digits. Nothing else may become a path.
bool is_blob_hash(std::string_view text);

/// Differs after any change that went through the file system.
struct BlobStamp {
  std::uint64_t size = 0;
  std::uint64_t changed = 0;

  bool operator==(const BlobStamp& other) const = default;
};

/// A number, or the hash of the blob that it is to become. Only the latter outlasts a run.
using DraftName = std::string;

/// The sizes of drafts, by the hashes that name them.
using PartialBlobs = std::map<std::string, std::uint64_t>;

/// Knows nothing of hashing: its user checks a draft before it commits it.
class BlobFiles {
 public:
  static std::unique_ptr<BlobFiles> in(const StateFolder& folder);

  BlobFiles() = default;
  BlobFiles(const BlobFiles&) = delete;
  BlobFiles& operator=(const BlobFiles&) = delete;
  virtual ~BlobFiles() = default;

  /// Makes what is missing, and removes the numbered drafts of an earlier run.
  virtual Result<PartialBlobs> prepare() = 0;

  virtual std::string path(const std::string& hash) const = 0;
  virtual std::optional<BlobStamp> stamp(const std::string& hash) const = 0;
  /// Fewer than `length` bytes only at the end.
  virtual Result<Bytes> read(const std::string& hash, std::uint64_t offset, std::size_t length) = 0;
  virtual void remove(const std::string& hash) = 0;
  /// The next hashes in no order, and fewer than `count` only at the end. A blob that comes or goes
  /// after the `first` call may be left out.
  virtual std::vector<std::string> list(bool first, std::size_t count) = 0;
  /// The sum of all blobs' sizes.
  virtual std::uint64_t measure() const = 0;
  /// Keeps that sum for a later run, which gets it unless a blob has come or gone since.
  virtual void note_size(std::uint64_t /*bytes*/) {}
  virtual std::optional<std::uint64_t> noted_size() const { return std::nullopt; }
  virtual std::uint64_t free_bytes() const = 0;

  /// Refuses all but the plain files of the spool folders.
  virtual Result<std::uint64_t> spooled_size(const std::string& spool_path) const = 0;
  virtual void remove_spooled(const std::string& spool_path) = 0;

  /// Offset 0 makes the draft; any other is its size so far.
  virtual Result<> append(const DraftName& draft, std::uint64_t offset, ByteView bytes) = 0;
  /// Turns a file that `spooled_size` has passed into a draft.
  virtual Result<> take(const std::string& spool_path, const DraftName& draft) = 0;
  virtual Result<Bytes> read_draft(const DraftName& draft, std::uint64_t offset,
                                   std::size_t length) = 0;
  /// Makes the draft durable as that blob, in place of any that is there.
  virtual Result<> commit(const DraftName& draft, const std::string& hash) = 0;
  virtual void discard(const DraftName& draft) = 0;
};

}  // namespace mesh
