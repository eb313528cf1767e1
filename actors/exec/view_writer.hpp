// Writes the chunks of an arriving view on a thread of its own.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "exec/view_file.hpp"

namespace mesh {

/// The kernel takes as long to find and fill a view's pages as the link takes to read and decrypt
/// them, so the two are done side by side. Chunks are written in the order in which they are
/// posted.
class ViewWriter {
 public:
  /// Null if no thread is to be had. `view` must outlive it.
  static std::unique_ptr<ViewWriter> start(const ViewFile& view);

  explicit ViewWriter(const ViewFile& view);
  ViewWriter(const ViewWriter&) = delete;
  ViewWriter& operator=(const ViewWriter&) = delete;
  /// Drops what has not been written.
  ~ViewWriter();

  /// Waits while a few chunks are unwritten. Fails if any earlier write has.
  Result<> post(ViewPieces pieces);
  /// Waits until all are written. Fails if any write has.
  Result<> finish();

 private:
  void run(const ViewFile& view);
  Result<> await_fewer_than(std::size_t chunks);

  std::mutex mutex_;
  std::condition_variable changed_;
  /// The first stays here while it is being written.
  std::deque<ViewPieces> unwritten_;
  Result<> outcome_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace mesh
