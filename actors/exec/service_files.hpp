// Where commands' folders and services' output lie, and the locks that say which are in use.
//
//   folders/7       the folder with that id; folders/7.part until all of it has arrived
//   locks/7         held by every process that may use that folder
//   lost/3-7        a folder that was set aside, after its serial number here
//   output/7.out    what instance 7 printed first; then 7.out.1, 7.out.2, and the same for .err
//
// All of these wait for the disk.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "schema/services.hpp"

namespace mesh {

class ServiceFiles {
 public:
  /// With `of_user`, the four folders are another user's, who may put anything into them.
  explicit ServiceFiles(std::string root, bool of_user = false)
      : root_(std::move(root)), of_user_(of_user) {}

  std::string folders() const { return root_ + "/folders"; }
  std::string locks() const { return root_ + "/locks"; }
  std::string lost() const { return root_ + "/lost"; }
  std::string output() const { return root_ + "/output"; }
  std::string folder(msg::InstanceId id) const;
  std::string partial_folder(msg::InstanceId id) const { return folder(id) + ".part"; }
  std::string segment(msg::InstanceId instance, msg::Stream stream, std::uint64_t number) const;

  /// Makes the folders above.
  Result<> prepare() const;

  /// No descriptor while another holds the lock. It is a file of its own, because a command may
  /// lock its folder itself.
  Result<Descriptor> try_lock(msg::InstanceId id) const;
  /// For the lock's holder, when no process of its own is left.
  void remove_lock(msg::InstanceId id) const;

  /// Moves a folder into `lost`, and removes all but the newest three there. Returns its new path.
  Result<std::string> set_aside(msg::InstanceId id) const;

  /// Removes an entry of one of these folders.
  Result<> remove(const std::string& path) const;

  /// The numbers of the segments that a stream has, in order.
  std::vector<std::uint64_t> segments(msg::InstanceId instance, msg::Stream stream) const;

 private:
  std::string lock(msg::InstanceId id) const;

  std::string root_;
  bool of_user_;
};

/// In no order, and none if the folder cannot be read.
std::vector<std::string> names_in(const std::string& folder);

/// The number that a name begins with, or 0.
std::uint64_t leading_number(std::string_view name);

/// Follows no link, and removes read-only folders too. It is no failure if there is nothing.
Result<> remove_tree(const std::string& path);

/// The same for root, in a user's folder. It enters no folder that is not that user's.
Result<> remove_users_tree(const std::string& path);

}  // namespace mesh
