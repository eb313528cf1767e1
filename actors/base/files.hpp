// Whole-file and whole-buffer I/O, for the actors and tools that face the outside world.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace mesh {

/// As open(2), and closed on exec.
Result<Descriptor> open_file(const std::string& path, int flags, mode_t mode = 0600);

/// On failure, errno still holds the cause.
Result<> write_all(int descriptor, ByteView bytes);

/// Fewer than `length` bytes only at the end of the file.
Result<Bytes> read_at(int descriptor, std::uint64_t offset, std::size_t length);

Result<std::string> read_file(const std::string& path, std::size_t limit_bytes);

/// A file of /proc or /sys. Empty if it is absent, or cannot be read.
std::string read_kernel_file(const std::string& path);

/// Makes a folder's entries durable.
Result<> sync_folder(const std::string& path);

/// After a crash the file has its old content or all of the new. Only its owner may read it.
Result<> replace_file(const std::string& path, ByteView content);

}  // namespace mesh
