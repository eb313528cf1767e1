mesh_add_concern(api
  PUBLIC mesh_base mesh_fleet mesh_exec_headers
  PRIVATE OpenSSL::Crypto mesh_policy)
