// Lets a member's web server ask with the rights of a token's user in place of its own.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/payload.hpp"

namespace mesh::cli {

/// While one lives, every Client on its thread asks for that user. A process that has made one
/// never asks with its own rights again: a request outside of any stops it.
class OnBehalf {
 public:
  OnBehalf(uid_t uid, std::string user);
  OnBehalf(const OnBehalf&) = delete;
  OnBehalf& operator=(const OnBehalf&) = delete;
  ~OnBehalf();

  /// The request as this thread must send it.
  static Payload wrap(const Payload& request);

 private:
  uid_t uid_;
  std::string user_;
};

}  // namespace mesh::cli
