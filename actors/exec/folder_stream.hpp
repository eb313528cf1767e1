// A folder as a stream of bytes: a service's, for a move or a checkpoint, or a job's files.
//
// The stream has an entry for the folder itself and for all in it, each folder before its content,
// and then an entry of zeros. An entry is its five numbers, its path, and then a file's bytes or a
// link's target. Sockets, pipes and devices are left out, and hard links become separate files.
// The first entry has no content, and gives the stream's format in place of its size.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace mesh {

/// Little-endian in the stream.
struct FolderEntry {
  /// As st_mode, with the type.
  std::uint64_t mode = 0;
  std::uint64_t modified_s = 0;
  std::uint64_t modified_ns = 0;
  std::uint64_t path_bytes = 0;
  std::uint64_t content_bytes = 0;

  static constexpr std::uint64_t stream_format = 1;
  static constexpr std::size_t encoded_bytes = 40;
  /// Of a path or a link's target.
  static constexpr std::size_t longest_path_bytes = 4095;

  void append_to(Bytes& stream) const;
  static FolderEntry read(ByteView bytes);

  /// All of the entry but a file's bytes.
  std::uint64_t head_bytes() const;
  std::uint64_t file_bytes() const;
};

/// Where on the disk each of some paths in a stream is to be found. The empty path is the folder
/// itself.
using FolderSources = std::map<std::string, std::string>;

/// Makes any chunk of the stream on demand, from a folder that no longer changes. The heads of the
/// entries go to a file, so that memory holds only a mark for each chunk.
class FolderPacker {
 public:
  /// `scratch` is a path that it may use for a moment.
  static Result<FolderPacker> survey(const std::string& folder, const std::string& scratch);

  /// What becomes of a source that is a link. Links inside folders always stay links.
  enum class Named : std::uint8_t { followed, kept };

  /// A stream of these alone, which is the same for as long as they are. Memory also holds the
  /// names in each folder down to the one that is being listed.
  static Result<FolderPacker> gather(FolderSources sources, Named named,
                                     const std::string& scratch_folder);

  std::uint64_t stream_bytes() const { return end_.in_stream; }
  std::uint64_t file_bytes() const { return file_bytes_; }
  /// Differs between two streams if any name, mode, size or time does.
  std::uint64_t version() const { return version_; }

  Result<> read(std::uint64_t offset, std::span<std::uint8_t> into) const;

 private:
  /// Where an entry begins.
  struct Mark {
    std::uint64_t in_heads = 0;
    std::uint64_t in_stream = 0;
  };

  Result<> walk(int parent, const char* name, const std::string& path);
  Result<> add(FolderEntry entry, const std::string& path, std::string_view target = {});
  /// Anything but a folder.
  Result<> add_leaf(int parent, const char* name, const struct stat& status,
                    const std::string& path);
  Result<> write_heads();
  Result<Bytes> read_heads(std::uint64_t offset, std::size_t length) const;
  Result<> read_file_part(const FolderEntry& entry, const std::string& path, std::uint64_t offset,
                          std::span<std::uint8_t> into) const;

  // folder_gathering.cpp.
  Result<> gather_at(const std::string& path, std::string place, Named named);
  std::set<std::string> names_leading_to_sources(const std::string& path) const;
  std::string on_disk(const std::string& path) const;

  /// What was surveyed or, with no `root_`, where the heads may go.
  std::string folder_;
  Descriptor root_;
  FolderSources sources_;
  /// Not open while few heads have been gathered.
  Descriptor heads_;
  Bytes unwritten_heads_;
  /// For each chunk, the entry that holds its first byte.
  std::vector<Mark> marks_;
  Mark end_;
  std::uint64_t file_bytes_ = 0;
  std::uint64_t version_ = 0;
};

/// Builds a folder from the stream. Each entry is made anew, by a single name, in a folder that was
/// made here and is held open, so no stream can reach outside. Fault::bad_input means that the
/// stream is not sound. After any failure it is of no further use.
class FolderUnpacker {
 public:
  struct Purpose {
    /// What messages call the folder.
    std::string name;
    bool durable;
  };

  /// An empty folder.
  explicit FolderUnpacker(Descriptor root, Purpose purpose = {"the service's folder", true});

  Result<> feed(ByteView bytes);
  /// Checks that the stream has ended, and makes all of it durable if that is its purpose.
  Result<> finish();

  std::uint64_t fed_bytes() const { return fed_bytes_; }
  std::uint64_t file_bytes() const { return file_bytes_; }

 private:
  struct Open {
    Descriptor descriptor;
    std::string path;
    FolderEntry entry;
  };

  Result<> take_head(ByteView& bytes);
  Result<> take_content(ByteView& bytes);
  Result<> make(const FolderEntry& entry, const std::string& path, const std::string& target);
  Result<> settle(const Open& open) const;
  Result<> close_innermost();

  Purpose purpose_;
  /// The root, then the folders down to the present entry, and then its file if it has one.
  std::vector<Open> open_;
  Bytes head_;
  std::uint64_t content_left_ = 0;
  std::uint64_t entries_ = 0;
  std::uint64_t fed_bytes_ = 0;
  std::uint64_t file_bytes_ = 0;
  bool ended_ = false;
};

}  // namespace mesh
