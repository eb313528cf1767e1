// One connection's bytes, plain or in TLS, within bounds of size and time.
#pragma once

#include <httplib.h>

#include <array>
#include <memory>

#include "base/time.hpp"

namespace mesh::web {

/// The library's own streams bound each wait and not their sum, and let headers grow without end.
class Wire final : public httplib::Stream {
 public:
  /// Borrows a non-blocking socket. `tls` may be null.
  Wire(int socket, SSL_CTX* tls);

  /// Starts the next request's allowance of bytes and time.
  void expect_request();
  /// Ends the sending side, and gives the peer a moment to take what was sent.
  void finish();
  bool has_hung_up() const;

  bool is_readable() const override { return !broken_; }
  bool is_writable() const override { return !broken_; }
  ssize_t read(char* into, std::size_t size) override;
  ssize_t write(const char* from, std::size_t size) override;
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }

 private:
  /// Repeats a read or a write until it moves some bytes. Returns how many, or 0.
  template <class Step>
  std::size_t persist(short direction, Instant deadline, Step step);

  int socket_;
  std::unique_ptr<SSL, decltype(&::SSL_free)> tls_;
  bool broken_ = false;
  std::array<char, 4096> buffer_{};
  std::string_view unread_;
  std::size_t allowance_ = 0;
  Instant request_deadline_;
};

}  // namespace mesh::web
