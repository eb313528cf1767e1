mesh_add_concern(shell
  PUBLIC mesh_base mesh_schema_shell mesh_schema_metrics
  PRIVATE mesh_catalog mesh_net mesh_consensus mesh_jobs mesh_schema_api mesh_schema_versions)
target_compile_definitions(mesh_shell PRIVATE MESH_VERSION="${PROJECT_VERSION}")
