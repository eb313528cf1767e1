mesh_add_concern(base
  PUBLIC mesh_schema_base fmt::fmt
  PRIVATE CAF::io spdlog::spdlog OpenSSL::Crypto Threads::Threads)
