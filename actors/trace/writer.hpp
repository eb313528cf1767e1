// Puts records into their segments' files on a thread of its own, so that no actor waits for it.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "base/descriptor.hpp"
#include "trace/recorder.hpp"

namespace mesh {

class TraceWriter {
 public:
  /// `on_failure` is called once, on any thread, and later records are dropped.
  TraceWriter(TraceSettings settings, std::function<void(const Error&)> on_failure);
  TraceWriter(const TraceWriter&) = delete;
  TraceWriter& operator=(const TraceWriter&) = delete;
  ~TraceWriter() { close(); }

  /// Makes the folder and the file of the first segment, and returns that segment's number.
  Result<std::uint64_t> open();
  /// Returns the record's size in the file. A segment's first record makes its file.
  std::size_t append(std::uint64_t segment, const Payload& record);
  void flush();
  /// Writes what is waiting, and drops all later records.
  void close();

 private:
  void run();
  Result<> write(std::uint64_t segment, ByteView bytes);
  Result<> create(std::uint64_t segment);
  void fail(const Error& error);

  TraceSettings settings_;
  std::function<void(const Error&)> on_failure_;

  std::mutex queue_lock_;
  std::condition_variable wake_;
  std::map<std::uint64_t, Bytes> queue_;
  std::size_t queued_bytes_ = 0;
  bool closed_ = false;

  /// Taken before `queue_lock_`.
  std::mutex files_lock_;
  std::deque<std::uint64_t> kept_;
  Descriptor newest_;
  bool damaged_ = false;

  std::thread thread_;
};

}  // namespace mesh
