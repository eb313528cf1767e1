add_subdirectory(programs)

mesh_add_unit_tests(exec mesh_exec)
add_dependencies(unit_exec mesh mesh-worker examples antics plain_c no_entry quirks plain_service
                 wrong_abi laden hog rank_tricks plain_rank wrong_rank_abi gossip)
target_compile_definitions(unit_exec PRIVATE
  MESH_WORKER="$<TARGET_FILE:mesh-worker>"
  MESH_EXAMPLES="$<TARGET_FILE_DIR:noop>"
  MESH_TEST_PROGRAMS="$<TARGET_FILE_DIR:antics>")
