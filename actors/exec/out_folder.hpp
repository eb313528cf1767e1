// A user's folder that takes in items' files. Nothing in it is replaced, no link in it is followed,
// and no link that leads out of it is made.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "exec/unsynced_files.hpp"

namespace mesh {

struct Arrival {
  enum class Fate : std::uint8_t {
    written,
    /// The same content was there already.
    present,
    /// A link that points outside.
    left_out
  };

  Fate fate = Fate::written;
  /// Both are relative to the folder. They differ where something else had the name.
  std::string wanted;
  std::string path;
  /// Whether its own name differs, and not only that of a folder above it.
  bool renamed = false;
  bool is_folder = false;
  std::uint64_t bytes = 0;
};

class OutFolder {
 public:
  /// Makes the folder and those above it, where needed. All that it ever writes is added to
  /// `unsynced`, which must outlive it.
  static Result<OutFolder> open(const std::string& path, UnsyncedFiles& unsynced);

  const std::string& path() const { return path_; }

  /// Puts files into an empty folder.
  using Fill = std::function<Result<>(Descriptor empty_folder)>;
  using Tell = std::function<void(const Arrival&)>;

  /// Files get their names only when all have been filled in. Where a
  /// name is taken by other content, `mark` goes before its extension, and then a number too.
  Result<> take(const Fill& fill, const std::string& mark, const Tell& tell);

 private:
  /// Where files are put together. It serves one item after another, and goes with its owner.
  struct Hidden {
    Hidden() = default;
    Hidden(const Hidden&) = delete;
    Hidden& operator=(const Hidden&) = delete;
    ~Hidden();

    std::string path;
  };

  std::string path_;
  Descriptor root_;
  std::unique_ptr<Hidden> hidden_;
  UnsyncedFiles* unsynced_ = nullptr;
};

}  // namespace mesh
