// Makes this process its job's user, where its member runs as root, and gets it its files then.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>

#include "base/error.hpp"

namespace mesh::worker {

/// Before anything else. Does nothing unless the member has asked for it. If the process cannot
/// become that user, it tells its actor why, and ends.
void become_user(char** arguments);

/// Tells the actor why this process cannot serve it, whatever it was started for, and ends.
[[noreturn]] void refuse_to_serve(const Error& error);

/// Leaves root's rights, session keyring and working folder for good. `name` is for the error.
Result<> drop_rights(const std::string& name, uid_t user, gid_t group,
                     std::span<const gid_t> groups);

/// The path at which this process and its children find something in the user's folder. That is
/// another one where a folder above is closed to the user.
std::string reachable(const std::string& path);

/// The path at which this process finds a blob. Call it for each that the member lends, in order.
std::string borrow(const std::string& path);
bool is_borrowed(const std::string& path);
/// Lets the blob's room on the disk go with the blob.
void give_back(const std::string& path);

}  // namespace mesh::worker
