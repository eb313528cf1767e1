// A command's view: its folder, from where it comes to where it goes.
#pragma once

#include <future>
#include <optional>

#include "exec/folder_stream.hpp"
#include "service/copy.hpp"

namespace mesh::worker {

/// All but `path`, `whole` and `measure` wait for the disk, and are for when the command is
/// stopped.
class CommandFolder {
 public:
  explicit CommandFolder(Copy& copy) : copy_(copy), id_(copy.start.folder) {}

  std::string path() const { return copy_.files.folder(id_); }
  bool whole() const { return whole_; }

  /// Takes the folder's lock, and finds or makes it as the origin says. Fault::bad_input means that
  /// there is no view to start from.
  Result<msg::RunnerLoaded> load();
  Result<> take(const Payload& chunk);
  Result<> restore();

  // These return the answer to the request.
  Payload begin_round(bool first);
  Payload read(std::uint64_t index) const;
  Payload save(Bytes traffic);
  void end_rounds() { packer_.reset(); }

  /// The bytes in its files when they were last counted, or -1. Another thread counts them.
  std::int64_t measure(Instant now);

  /// Removes what this copy has made, for a start that failed.
  void abandon() { release(made_); }
  void release(bool remove);

 private:
  Result<> lock();
  Result<> begin_anew();
  Result<> complete();
  Result<FolderPacker> survey() const;

  Copy& copy_;
  msg::InstanceId id_;
  Descriptor lock_;
  bool made_ = false;
  bool whole_ = false;
  std::optional<FolderUnpacker> unpacker_;
  std::optional<FolderPacker> packer_;

  std::int64_t counted_bytes_ = -1;
  std::future<std::int64_t> counting_;
  Instant next_count_;
};

}  // namespace mesh::worker
