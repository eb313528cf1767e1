// Carries what a service prints from two pipes into its output files.
#pragma once

#include <array>
#include <mutex>
#include <string>

#include "service/copy.hpp"

namespace mesh::worker {

/// It has a thread of its own, so that a slow disk holds up only the one who prints. It must last
/// as long as the process.
class Output {
 public:
  /// Makes the pipes, or fails the copy.
  explicit Output(Copy& copy);

  /// The end that user code writes to.
  int inlet(msg::Stream stream) const;
  /// Makes the pipes this process's stdout and stderr, and keeps nothing else.
  void become_printer();

  /// Opens the files, and starts the thread.
  void start();
  /// Stores what the pipes hold, and returns the end of what was printed since the last call.
  std::string drain();

 private:
  struct Stream {
    msg::Stream name = msg::Stream::out;
    Descriptor inlet;
    Descriptor outlet;
    Descriptor segment;
    /// All that has been stored, by earlier processes of this copy too.
    std::uint64_t offset = 0;
  };

  [[noreturn]] void run();
  void pump(Stream& stream);
  void store(Stream& stream, ByteView bytes);
  void open_segment(Stream& stream);

  Copy& copy_;
  std::mutex mutex_;
  std::array<Stream, 2> streams_;
  std::uint64_t printed_ = 0;
  std::uint64_t drained_ = 0;
};

}  // namespace mesh::worker
