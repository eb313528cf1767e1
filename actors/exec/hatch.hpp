// The socket through which a member hands open files to a worker that has no right to open them.
#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace mesh {

/// An open file, or the errno for which there is none.
struct HandedFile {
  Descriptor file;
  int error = 0;
};

/// Lets anybody read the blob's file, which its closed folder still keeps from all who are not
/// handed it. A path under /proc/self/fd, which dlopen needs, is no use without that.
HandedFile open_to_hand_over(const std::string& path);

/// Never waits. False if the file was not taken.
bool hand_over(int hatch, const HandedFile& handed);

/// The next one that was handed over. The error is EPIPE once the member has closed the hatch.
HandedFile take_from(int hatch);

}  // namespace mesh
