// Taking a state folder: its lock, the member that may be running in it, and what it left there.
#pragma once

#include <string>

#include "base/payload.hpp"
#include "base/state_folder.hpp"
#include "net/certificate.hpp"

namespace mesh {

/// Makes the folder if it is missing, and names it by an absolute path.
Result<StateFolder> prepare_folder(const std::string& path);

bool file_exists(const std::string& path);

/// Gives the folder's lock. With `take_over`, an automatic member that holds it is told to stop;
/// any other holder is named in the error.
Result<Descriptor> lock_folder(const StateFolder& folder, bool take_over);

/// Whether the member that runs in the folder has a job that has not ended, or a service.
Result<bool> has_work(const StateFolder& folder);

Result<> empty_spool(const StateFolder& folder);

/// Moves a former fleet's files, if there are any, into a new folder inside.
Result<> set_state_aside(const StateFolder& folder);

/// The key to join with. It is kept until `forget_joining_key`, so that a join that was cut short
/// and is tried again makes one member and not two.
Result<PrivateKey> joining_key(const StateFolder& folder);
void forget_joining_key(const StateFolder& folder);

}  // namespace mesh
