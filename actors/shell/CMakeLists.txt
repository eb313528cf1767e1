mesh_add_concern(shell PUBLIC mesh_base PRIVATE mesh_catalog mesh_net mesh_consensus mesh_jobs)
target_compile_definitions(mesh_shell PRIVATE MESH_VERSION="${PROJECT_VERSION}")
