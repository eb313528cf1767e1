// Loads the certificate and its key with OpenSSL.
#include "certificate.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/bytes.hpp"

namespace mesh::web {
namespace {

Error unusable(std::string_view what, const std::string& path) {
  const auto code = ::ERR_get_error();
  const char* reason = ::ERR_reason_error_string(code);
  const std::string why = ERR_SYSTEM_ERROR(code) ? errno_text(ERR_GET_REASON(code))
                                                 : (reason != nullptr ? reason : "unknown reason");
  return bad_input("cannot use {} as {}: {}", path, what, why);
}

}  // namespace

Result<Certificate> Certificate::load(const std::string& chain, const std::string& key) {
  Certificate loaded;
  loaded.context_.reset(::SSL_CTX_new(::TLS_server_method()), ::SSL_CTX_free);
  SSL_CTX* context = loaded.context();
  if (context == nullptr) return failure("OpenSSL cannot start");
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  ::SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  // A key with a passphrase is refused, where OpenSSL would ask at the terminal.
  ::SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (::SSL_CTX_use_certificate_chain_file(context, chain.c_str()) != 1) {
    return unusable("a PEM certificate", chain);
  }
  if (::SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      ::SSL_CTX_check_private_key(context) != 1) {
    return unusable("the certificate's PEM key, with no passphrase", key);
  }
  return loaded;
}

bool Certificate::covers(const std::string& host) const {
  X509* own = ::SSL_CTX_get0_certificate(context());
  return ::X509_check_ip_asc(own, host.c_str(), 0) == 1 ||
         ::X509_check_host(own, host.data(), host.size(), 0, nullptr) == 1;
}

std::string Certificate::name() const {
  const std::unique_ptr<GENERAL_NAMES, decltype(&::GENERAL_NAMES_free)> names(
      static_cast<GENERAL_NAMES*>(::X509_get_ext_d2i(::SSL_CTX_get0_certificate(context()),
                                                     NID_subject_alt_name, nullptr, nullptr)),
      ::GENERAL_NAMES_free);
  for (int at = 0; at < sk_GENERAL_NAME_num(names.get()); ++at) {
    int type = 0;
    const void* value = ::GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), at), &type);
    if (type != GEN_DNS) continue;
    const auto* text = static_cast<const ASN1_STRING*>(value);
    const std::string_view one = as_text(
        {::ASN1_STRING_get0_data(text), static_cast<std::size_t>(::ASN1_STRING_length(text))});
    if (!one.starts_with('*')) return std::string{one};
  }
  return {};
}

}  // namespace mesh::web
