mesh_add_concern(base
  PUBLIC mesh_schemas fmt::fmt
  PRIVATE CAF::io spdlog::spdlog OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
mesh_batch_apart(caf directory door runtime saved_state scribe shell_actor socket_shell_actor tap)
mesh_batch_apart(spdlog log)
