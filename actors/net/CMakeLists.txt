mesh_add_concern(net
  PUBLIC mesh_base mesh_schema_net mesh_schema_link mesh_schema_api mesh_schema_shell
  PRIVATE OpenSSL::SSL OpenSSL::Crypto Threads::Threads)
