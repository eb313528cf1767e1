add_subdirectory(programs)

mesh_add_unit_tests(gpu_service mesh_exec mesh_gpu_double)
target_sources(unit_gpu_service PRIVATE ../exec/bench.cpp ../exec/runner_bench.cpp)
add_dependencies(unit_gpu_service mesh-worker gpu_test_services)
target_compile_definitions(unit_gpu_service PRIVATE
  MESH_WORKER="$<TARGET_FILE:mesh-worker>"
  MESH_TEST_PROGRAMS="$<TARGET_FILE_DIR:card_probe>")
