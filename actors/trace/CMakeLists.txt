mesh_add_concern(trace
  PUBLIC mesh_base mesh_schema_trace
  PRIVATE mesh_catalog Threads::Threads)
