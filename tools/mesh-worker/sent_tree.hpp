// A job's sent files on this member: unpacked once, and laid out anew in each scratch folder.
#pragma once

#include <sys/stat.h>

#include <string>

#include "base/error.hpp"
#include "channel.hpp"

namespace mesh::worker {

class SentTree {
 public:
  /// All of the job's workers have the same `shared` folder, and the first to come fills it. `kept`
  /// is a folder that this worker alone may make.
  static Result<SentTree> open(const std::string& archive, const std::string& shared,
                               std::string kept, const Channel& channel);

  const std::string& path() const { return tree_; }

  /// Adds every name that the folder does not have already. Writing to those changes no other
  /// folder's.
  Result<> lay_out(const std::string& folder) const { return lay_folder(tree_, folder); }

 private:
  Result<> lay_folder(const std::string& from, const std::string& to) const;
  Result<> lay_entry(const std::string& from, const std::string& to) const;
  Result<> lay_file(const std::string& from, const std::string& to,
                    const struct stat& status) const;
  Result<std::string> kept_copy(const std::string& from, const struct stat& status) const;

  std::string tree_;
  std::string kept_;
};

}  // namespace mesh::worker
