// The server's TLS certificate, and the names that it covers.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>

#include "base/error.hpp"

namespace mesh::web {

class Certificate {
 public:
  /// Both are PEM files.
  static Result<Certificate> load(const std::string& chain, const std::string& key);

  SSL_CTX* context() const { return context_.get(); }
  /// A name, or a numeric address.
  bool covers(const std::string& host) const;
  /// The first of its DNS names that is no pattern, or nothing.
  std::string name() const;

 private:
  std::shared_ptr<SSL_CTX> context_;
};

}  // namespace mesh::web
