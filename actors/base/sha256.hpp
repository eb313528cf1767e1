// SHA-256, which names blobs and keys.
#pragma once

#include <memory>
#include <string>

#include "base/bytes.hpp"

struct evp_md_ctx_st;

namespace mesh {

class Sha256 {
 public:
  Sha256();

  void add(ByteView bytes);
  /// In lower-case hex. Nothing may be added afterwards.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256(ByteView bytes);

}  // namespace mesh
