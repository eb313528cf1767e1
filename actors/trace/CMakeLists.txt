mesh_add_concern(trace
  PUBLIC mesh_base mesh_schema_trace
  PRIVATE mesh_catalog mesh_schema_api mesh_schema_terminal Threads::Threads)
