// Connects two threads by OpenSSL on blocking sockets, with the ciphers that members use.
#include "plain_tls.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <future>
#include <stdexcept>

#include "base/files.hpp"
#include "base/sha256.hpp"
#include "net/endpoint.hpp"
#include "net/tls.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

constexpr std::size_t block_bytes = std::size_t{256} << 10U;
constexpr std::size_t call_bytes = 8;
constexpr std::size_t writeback_bytes = std::size_t{4} << 20U;

void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(std::string{"the plain TLS stream cannot "} + what);
}

class TlsEnd {
 public:
  TlsEnd(Descriptor socket, TlsSession::Side side) : socket_(std::move(socket)) {
    const int on = 1;
    ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    ::fcntl(socket_.get(), F_SETFL, 0);
    const PrivateKey key = PrivateKey::generate();
    ssl_.reset(::SSL_new(TlsContext(key, Certificate::for_joiner(key), std::nullopt).get()));
    require(ssl_ && ::SSL_set_fd(ssl_.get(), socket_.get()) == 1, "be set up");
    const auto shake_hands = side == TlsSession::Side::dialler ? ::SSL_connect : ::SSL_accept;
    require(shake_hands(ssl_.get()) == 1, "shake hands");
  }

  void send(std::uint64_t bytes) { carry(::SSL_write_ex, bytes); }
  void receive(std::uint64_t bytes) { carry(::SSL_read_ex, bytes); }

  void send_file(int file, std::uint64_t bytes) {
    for (; bytes > 0; bytes -= block_bytes) {
      require(::read(file, block_.data(), block_bytes) == std::ssize(block_), "read its file");
      send(block_bytes);
    }
  }

  /// Returns the hash.
  std::string receive_file(int file, std::uint64_t bytes) {
    Sha256 digest;
    for (; bytes > 0; bytes -= block_bytes) {
      receive_block();
      digest.add(block_);
      require(static_cast<bool>(write_all(file, block_)), "write its file");
      if (bytes % writeback_bytes == 0) ::sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    require(::fsync(file) == 0, "sync its file");
    return digest.finish();
  }

  void receive_unhashed(int file, std::uint64_t bytes) {
    for (; bytes > 0; bytes -= block_bytes) {
      receive_block();
      require(static_cast<bool>(write_all(file, block_)), "write its file");
    }
  }

 private:
  void receive_block() {
    for (std::size_t filled = 0, got = 0; filled < block_bytes; filled += got) {
      require(::SSL_read_ex(ssl_.get(), &block_[filled], block_bytes - filled, &got) == 1, "go on");
    }
  }

  template <class Step>
  void carry(Step step, std::uint64_t bytes) {
    for (std::size_t done = 0; bytes > 0; bytes -= done) {
      require(step(ssl_.get(), block_.data(), std::min(bytes, block_.size()), &done) == 1, "go on");
    }
  }

  Descriptor socket_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_{nullptr, ::SSL_free};
  Bytes block_ = Bytes(block_bytes);
};

/// Times `near`, while `far` runs at the other end.
double between_threads(const std::function<void(TlsEnd&)>& near,
                       const std::function<void(TlsEnd&)>& far) {
  const auto listener = listen_at({"127.0.0.1", 0});
  require(static_cast<bool>(listener), "listen");
  DialOutcome dialled = dial_and_wait(local_endpoint(listener->get()).text(), test::patience);
  require(static_cast<bool>(dialled.socket), "connect");
  ::fcntl(listener->get(), F_SETFL, 0);
  auto other = std::async(std::launch::async, [&] {
    TlsEnd end(Descriptor{::accept4(listener->get(), nullptr, nullptr, SOCK_CLOEXEC)},
               TlsSession::Side::acceptor);
    far(end);
  });
  TlsEnd end(std::move(dialled.socket), TlsSession::Side::dialler);
  const double seconds = seconds_of([&] { near(end); });
  other.get();
  return seconds;
}

}  // namespace

double tls_stream_seconds(std::uint64_t bytes) {
  return between_threads(
      [&](TlsEnd& end) {
        end.send(bytes);
        end.receive(1);
      },
      [&](TlsEnd& end) {
        end.receive(bytes);
        end.send(1);
      });
}

double tls_memory_seconds(std::uint64_t bytes) {
  const Descriptor source(::memfd_create("source", MFD_CLOEXEC));
  const Descriptor target(::memfd_create("target", MFD_CLOEXEC));
  require(source && target && bytes % block_bytes == 0, "open its files");
  const Bytes ones(block_bytes, 1);
  for (std::uint64_t done = 0; done < bytes; done += block_bytes) {
    require(static_cast<bool>(write_all(source.get(), ones)), "fill its file");
  }
  ::lseek(source.get(), 0, SEEK_SET);
  return between_threads(
      [&](TlsEnd& end) {
        end.send_file(source.get(), bytes);
        end.receive(1);
      },
      [&](TlsEnd& end) {
        end.receive_unhashed(target.get(), bytes);
        end.send(1);
      });
}

double tls_file_seconds(const std::string& from, std::uint64_t bytes, const std::string& to,
                        const std::string& hash) {
  const auto source = open_file(from, O_RDONLY);
  const auto target = open_file(to, O_WRONLY | O_CREAT | O_TRUNC);
  require(source && target && bytes % block_bytes == 0, "open its files");
  return between_threads(
      [&](TlsEnd& end) {
        end.send_file(source->get(), bytes);
        end.receive(1);
      },
      [&](TlsEnd& end) {
        require(end.receive_file(target->get(), bytes) == hash, "keep the bytes");
        end.send(1);
      });
}

double tls_round_trips_seconds(int count) {
  return between_threads(
      [&](TlsEnd& end) {
        for (int trip = 0; trip < count; ++trip) {
          end.send(call_bytes);
          end.receive(call_bytes);
        }
      },
      [&](TlsEnd& end) {
        for (int trip = 0; trip < count; ++trip) {
          end.receive(call_bytes);
          end.send(call_bytes);
        }
      });
}

}  // namespace mesh::bench
