// Runs OpenSSL between two buffers.
#include "net/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>

namespace mesh {
namespace {

constexpr std::size_t record_bytes = 16384;
/// A record's header, type and tag.
constexpr std::size_t record_overhead_bytes = 22;
/// Two Ed25519 certificates take under 1 KiB.
constexpr long max_chain_bytes = 8192;

void must_set_up(bool worked) {
  invariant(worked, "OpenSSL can set up TLS 1.3");
}

Error tls_failure() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return failure("TLS: {}", reason != nullptr ? reason : "the peer ended the session");
}

}  // namespace

TlsContext::TlsContext(const PrivateKey& key, const Certificate& certificate,
                       const std::optional<Certificate>& authority)
    : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  SSL_CTX* context = get();
  must_set_up(context != nullptr && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
              SSL_CTX_set_ciphersuites(
                  context, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256") == 1 &&
              SSL_CTX_set1_sigalgs_list(context, "ed25519") == 1 &&
              SSL_CTX_use_certificate(context, certificate.get()) == 1 &&
              SSL_CTX_use_PrivateKey(context, key.get()) == 1 &&
              SSL_CTX_set_num_tickets(context, 0) == 1);
  if (authority) must_set_up(SSL_CTX_add1_chain_cert(context, authority->get()) == 1);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_max_cert_list(context, max_chain_bytes);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // The session's owner judges the chain. OpenSSL still checks the peer's handshake signature.
  SSL_CTX_set_cert_verify_callback(
      context, [](X509_STORE_CTX* /*chain*/, void* /*unused*/) { return 1; }, nullptr);
}

// OpenSSL's own memory BIO would copy every byte once more in each direction, and keep its largest
// buffer for as long as the connection lives.
BIO* TlsSession::make_bio(TlsSession* session) {
  static const std::unique_ptr<BIO_METHOD, decltype(&BIO_meth_free)> method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "mesh buffers");
    must_set_up(made != nullptr);
    BIO_meth_set_read_ex(made, [](BIO* bio, char* into, std::size_t room, std::size_t* got) {
      ByteView& input = static_cast<TlsSession*>(BIO_get_data(bio))->input_;
      *got = as_text(input).copy(into, room);
      input = input.subspan(*got);
      BIO_clear_retry_flags(bio);
      if (*got == 0) BIO_set_retry_read(bio);
      return *got == 0 ? 0 : 1;
    });
    BIO_meth_set_write_ex(made, [](BIO* bio, const char* from, std::size_t size, std::size_t* put) {
      Bytes& output = static_cast<TlsSession*>(BIO_get_data(bio))->output_;
      const ByteView bytes = as_bytes({from, size});
      output.insert(output.end(), bytes.begin(), bytes.end());
      *put = size;
      return 1;
    });
    BIO_meth_set_ctrl(made, [](BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return std::unique_ptr<BIO_METHOD, decltype(&BIO_meth_free)>(made, BIO_meth_free);
  }();
  BIO* bio = BIO_new(method.get());
  must_set_up(bio != nullptr);
  BIO_set_data(bio, session);
  BIO_set_init(bio, 1);
  return bio;
}

TlsSession::TlsSession(const TlsContext& context, Side side)
    : ssl_(SSL_new(context.get()), SSL_free) {
  must_set_up(ssl_ != nullptr);
  BIO* bio = make_bio(this);
  SSL_set_bio(ssl_.get(), bio, bio);
  if (side == Side::acceptor) {
    SSL_set_accept_state(ssl_.get());
  } else {
    SSL_set_connect_state(ssl_.get());
    SSL_do_handshake(ssl_.get());
  }
}

TlsSession::~TlsSession() = default;

Result<> TlsSession::receive(ByteView bytes, FrameReader& frames) {
  thread_local std::array<std::uint8_t, record_bytes> record;
  ERR_clear_error();
  input_ = bytes;
  received_bytes_ += bytes.size();
  std::size_t got = 0;
  while (SSL_read_ex(ssl_.get(), record.data(), record.size(), &got) == 1) {
    frames.feed({record.data(), got});
    // A read that finds nothing costs nearly as much as one that finds a small record.
    if (input_.empty() && SSL_has_pending(ssl_.get()) == 0) return {};
  }
  input_ = {};
  if (SSL_get_error(ssl_.get(), 0) != SSL_ERROR_WANT_READ) return tls_failure();
  return {};
}

Result<> TlsSession::send(ByteView plain) {
  const std::size_t records = plain.size() / record_bytes + 1;
  output_.reserve(output_.size() + plain.size() + records * record_overhead_bytes);
  std::size_t put = 0;
  if (SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &put) != 1) return tls_failure();
  return {};
}

bool TlsSession::established() const {
  return SSL_is_init_finished(ssl_.get()) == 1;
}

std::vector<Certificate> TlsSession::peer_chain() const {
  X509* own = SSL_get0_peer_certificate(ssl_.get());
  invariant(own != nullptr, "no handshake ends without the peer's certificate");
  std::vector<Certificate> chain{Certificate::share(own)};
  const STACK_OF(X509)* sent = SSL_get_peer_cert_chain(ssl_.get());
  for (int i = 0; i < sk_X509_num(sent); ++i) {
    X509* one = sk_X509_value(sent, i);
    if (one != own) chain.push_back(Certificate::share(one));
  }
  return chain;
}

}  // namespace mesh
