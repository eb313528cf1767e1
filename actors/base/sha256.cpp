// SHA-256 through OpenSSL, which is loaded at the first use: most commands and workers hash
// nothing, and linking libcrypto would add to the start of each.
#include "base/sha256.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>

#include "base/error.hpp"

namespace mesh {
namespace {

struct DigestCalls {
  template <class Function>
  Function* find(const char* name) const {
    void* found = library == nullptr ? nullptr : ::dlsym(library, name);
    invariant(found != nullptr, "OpenSSL's libcrypto is installed");
    return reinterpret_cast<Function*>(found);
  }

  /// Never closed, since OpenSSL has handlers that run at exit.
  void* library = ::dlopen("libcrypto.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION), RTLD_NOW);
  decltype(&EVP_sha256) algorithm = find<decltype(EVP_sha256)>("EVP_sha256");
  decltype(&EVP_MD_CTX_new) make = find<decltype(EVP_MD_CTX_new)>("EVP_MD_CTX_new");
  decltype(&EVP_MD_CTX_free) release = find<decltype(EVP_MD_CTX_free)>("EVP_MD_CTX_free");
  decltype(&EVP_DigestInit_ex) begin = find<decltype(EVP_DigestInit_ex)>("EVP_DigestInit_ex");
  decltype(&EVP_DigestUpdate) add = find<decltype(EVP_DigestUpdate)>("EVP_DigestUpdate");
  decltype(&EVP_DigestFinal_ex) finish = find<decltype(EVP_DigestFinal_ex)>("EVP_DigestFinal_ex");
};

const DigestCalls& digest_calls() {
  static const DigestCalls calls;
  return calls;
}

}  // namespace

Sha256::Sha256() : context_(digest_calls().make(), digest_calls().release) {
  invariant(
      context_ && digest_calls().begin(context_.get(), digest_calls().algorithm(), nullptr) == 1,
      "OpenSSL has SHA-256");
}

void Sha256::add(ByteView bytes) {
  digest_calls().add(context_.get(), bytes.data(), bytes.size());
}

std::string Sha256::finish() {
  std::array<std::uint8_t, 32> digest{};
  digest_calls().finish(context_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256(ByteView bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

}  // namespace mesh
