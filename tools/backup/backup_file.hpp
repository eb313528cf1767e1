// The file that `mesh backup` writes and `mesh-node --restore` reads.
//
//   "MESHBKUP", the format; then records, each its kind, its size, a message and a checksum:
//   a BackupHeading, BackupPages in the order of their keys, BackupChunks, and a BackupEnd.
//
// Numbers have 32 bits and are little-endian. A checksum is the CRC-32C of its record, continued
// from the number before that record, so a record that is lost, moved or repeated is noticed.
#pragma once

#include <cstdint>
#include <string>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/payload.hpp"
#include "schema/backup.hpp"

namespace mesh {

/// Where a record begins.
struct BackupPlace {
  std::uint64_t offset = 0;
  /// The number before it.
  std::uint32_t sum = 0;
};

class BackupReader {
 public:
  /// Refuses what is no backup, or one of a newer format.
  static Result<BackupReader> open(const std::string& path);

  /// Fails at the end of the file too, since a reader stops at the BackupEnd.
  Result<Payload> next();
  bool at_end() const { return place_.offset == size_; }

  BackupPlace place() const { return place_; }
  void go_to(BackupPlace place) { place_ = place; }

  /// For a record that is sound by itself, and wrong where it stands.
  Error damaged(std::string_view how) const;

 private:
  std::string path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
  BackupPlace place_;
};

/// Writes a draft beside the file, which only its owner may read. The draft goes with the writer,
/// unless `finish` has put it in the file's place.
class BackupWriter {
 public:
  explicit BackupWriter(std::string path) : path_(std::move(path)) {}
  BackupWriter(const BackupWriter&) = delete;
  BackupWriter& operator=(const BackupWriter&) = delete;
  ~BackupWriter();

  /// Refuses a path at which there is anything but an empty file or a backup that it can read.
  Result<> open();
  Result<> append(const Payload& record);
  BackupPlace place() const { return place_; }
  /// Takes back all that was appended from there on.
  Result<> cut_at(BackupPlace place);
  /// Of what has been appended so far.
  Result<BackupReader> reader() const { return BackupReader::open(draft_); }
  Result<> finish();

 private:
  Error cannot_write() const { return system_failure("cannot write " + path_); }

  std::string path_;
  std::string draft_;
  Descriptor file_;
  BackupPlace place_;
};

}  // namespace mesh
