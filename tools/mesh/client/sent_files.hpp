// The files of --send without placeholders, read from this host as one blob.
#pragma once

#include <string>

#include "client/client.hpp"
#include "schema/work.hpp"

namespace mesh::cli {

/// Returns the blob's hash, once a majority of voters has it.
Result<std::string> upload_sent_files(Client& client, const msg::JobSpec& spec);

/// The hash that the blob would have now.
Result<std::string> hash_of_sent_files(const msg::JobSpec& spec);

}  // namespace mesh::cli
