// Keeps what a command writes to one stream: in memory while it is small, and then in a spool file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "schema/work.hpp"

namespace mesh::worker {

class Capture {
 public:
  Capture(msg::Stream stream, std::string spool_path, std::uint64_t limit_bytes);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  /// Removes the spool file, unless `finish` has handed it over.
  ~Capture();

  /// False with errno set.
  bool open();
  /// It stays open here too, so that an item's end wakes the worker once and not three times.
  int write_end() const { return write_end_.get(); }
  int read_end() const { return read_end_.get(); }

  /// Reads from a pipe that is ready. False if that gave nothing.
  bool pump();
  /// Reads what is in the pipe now, and never waits for more.
  void drain();
  /// The errno for which spooling failed, or 0. Only the head of the output is then kept.
  int spool_error() const { return spool_error_; }

  Bytes peek(std::uint64_t offset) const;
  /// Nothing if the item wrote nothing.
  std::optional<msg::Output> finish();

 private:
  void keep(ByteView bytes);
  bool spool(ByteView bytes);

  msg::Output output_;
  std::string spool_path_;
  std::uint64_t limit_bytes_;
  std::uint64_t pumped_ = 0;
  Descriptor read_end_;
  Descriptor write_end_;
  Descriptor spool_;
  int spool_error_ = 0;
};

}  // namespace mesh::worker
