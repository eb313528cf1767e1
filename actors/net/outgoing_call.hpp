// A blocking TLS connection to a link, for those who are not members: joiners and clients.
#pragma once

#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "base/time.hpp"
#include "net/tls.hpp"

namespace mesh {

/// Its errors say only what went wrong on the way, such as "it does not answer".
class OutgoingCall {
 public:
  explicit OutgoingCall(const TlsContext& tls) : session_(tls, TlsSession::Side::dialler) {}

  /// Connects and shakes hands, each within `timeout`.
  Result<> open(const std::string& address, Duration timeout);

  /// Whom the peer's certificate names, whoever made it.
  CertificateSubject peer() const { return session_.peer_chain().front().subject(); }
  /// Whether the authority whose certificate has this SHA-256 has certified the peer as a member.
  bool is_member_under(const std::string& authority) const;

  /// Sends one frame, and returns the first that comes back.
  Result<Payload> ask(const Payload& request, Duration timeout);

  // For an owner that goes on with the connection.
  int socket() const { return socket_.get(); }
  TlsSession& session() { return session_; }
  FrameReader& frames() { return frames_; }

 private:
  bool wait_for(short events) const;
  Result<> exchange();

  TlsSession session_;
  FrameReader frames_{0};
  Descriptor socket_;
  Instant deadline_;
};

}  // namespace mesh
