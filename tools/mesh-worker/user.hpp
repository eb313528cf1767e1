// Makes this process its job's user, where its member runs as root, and gets it its files then.
#pragma once

#include <string>

namespace mesh::worker {

/// Before anything else. Does nothing unless the member has asked for it. If the process cannot
/// become that user, it tells its actor why, and ends.
void become_user(char** arguments);

/// The path at which this process and its children find something in the user's folder. That is
/// another one where a folder above is closed to the user.
std::string reachable(const std::string& path);

/// The path at which this process finds a blob. Call it for each that the member lends, in order.
std::string borrow(const std::string& path);
bool is_borrowed(const std::string& path);
/// Lets the blob's room on the disk go with the blob.
void give_back(const std::string& path);

}  // namespace mesh::worker
