// Mutual TLS 1.3 over memory: whoever owns the socket moves the bytes.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/frame.hpp"
#include "net/certificate.hpp"

struct bio_st;
struct ssl_ctx_st;
struct ssl_st;

namespace mesh {

/// What one side presents. The authority goes along so that a joiner can compare it with its pin.
class TlsContext {
 public:
  TlsContext(const PrivateKey& key, const Certificate& certificate,
             const std::optional<Certificate>& authority);

  ssl_ctx_st* get() const { return context_.get(); }

 private:
  std::shared_ptr<ssl_ctx_st> context_;
};

/// The handshake proves only that the peer holds the key of the certificate that it shows. The
/// owner must judge `peer_chain` before it says or believes anything; that way it can tell a
/// joiner from a member, and name a stranger when it refuses one.
class TlsSession {
 public:
  enum class Side { dialler, acceptor };

  TlsSession(const TlsContext& context, Side side);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession();

  /// Takes bytes from the socket and feeds what they decrypt to. After an error it is useless.
  Result<> receive(ByteView bytes, FrameReader& frames);
  /// Only once established.
  Result<> send(ByteView plain);
  /// Bytes for the socket.
  Bytes take_output() {
    sent_bytes_ += output_.size();
    return std::exchange(output_, {});
  }
  std::uint64_t sent_bytes() const { return sent_bytes_; }
  std::uint64_t received_bytes() const { return received_bytes_; }

  bool established() const;
  /// Once established: the peer's own certificate, then those that it sent along.
  std::vector<Certificate> peer_chain() const;

 private:
  static bio_st* make_bio(TlsSession* session);

  ByteView input_;
  Bytes output_;
  std::uint64_t sent_bytes_ = 0;
  std::uint64_t received_bytes_ = 0;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
};

}  // namespace mesh
