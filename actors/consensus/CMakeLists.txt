mesh_concern_headers(consensus)
add_library(mesh_consensus INTERFACE)
target_link_libraries(mesh_consensus INTERFACE mesh_consensus_headers mesh_base mesh_schema_store
                      mesh_schema_consensus)
