// A user's folder that takes in items' files. Nothing in it is replaced, no link in it is followed,
// and no link that leads out of it is made.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/descriptor.hpp"
#include "base/error.hpp"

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
  /// Makes the folder and those above it, where needed.
  static Result<OutFolder> open(const std::string& path);

  const std::string& path() const { return path_; }

  /// Puts durable files into an empty folder.
  using Fill = std::function<Result<>(Descriptor empty_folder)>;
  using Tell = std::function<void(const Arrival&)>;

  /// Files get their names only when all have been filled in, and are durable on return. Where a
  /// name is taken by other content, `mark` goes before its extension, and then a number too.
  Result<> take(const Fill& fill, const std::string& mark, const Tell& tell) const;

 private:
  std::string path_;
  Descriptor root_;
};

}  // namespace mesh
