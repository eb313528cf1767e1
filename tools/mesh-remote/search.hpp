// Finds the first of several members that takes a request.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "net/outgoing_call.hpp"

namespace mesh::remote_client {

struct Search {
  TlsContext tls;
  std::string fleet;
  /// The SHA-256 of the CA's certificate. The request is shown only to members that it certified.
  std::string authority;
  std::vector<std::string> addresses;
  Payload request;
  Duration answer_timeout{};
};

struct Found {
  std::string address;
  std::shared_ptr<OutgoingCall> call;
  /// Never a Failure.
  Payload answer;
};

/// Tries each address once, in order, and does not wait for one that is slow before it tries the
/// next. Fault::unavailable means that trying again may help. Tries may go on in the background,
/// so the process must end without running its destructors.
Result<Found> find_member(const Search& search);

}  // namespace mesh::remote_client
