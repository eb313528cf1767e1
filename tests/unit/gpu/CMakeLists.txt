mesh_add_unit_tests(gpu mesh_gpu mesh_exec mesh_gpu_double ${CMAKE_DL_LIBS})
target_sources(unit_gpu PRIVATE ../exec/bench.cpp)
add_dependencies(unit_gpu mesh-worker collatz_fatbin)
# The double is then installed, as far as this executable can tell.
set_target_properties(unit_gpu PROPERTIES BUILD_RPATH ${CMAKE_BINARY_DIR}/tests/gpu_double/lib)
target_compile_definitions(unit_gpu PRIVATE
  MESH_WORKER="$<TARGET_FILE:mesh-worker>"
  MESH_SOURCE="${PROJECT_SOURCE_DIR}"
  MESH_EXAMPLES="${CMAKE_BINARY_DIR}/examples"
  MESH_TEST_PROGRAMS="${CMAKE_BINARY_DIR}/tests/unit/exec/programs")

include(${PROJECT_SOURCE_DIR}/sdk/MeshProgram.cmake)
mesh_builds_kernels(has_toolkit)
if(has_toolkit)
  get_filename_component(tools ${MESH_NVCC} DIRECTORY)
  target_include_directories(unit_gpu SYSTEM PRIVATE ${tools}/../include)
  target_compile_definitions(unit_gpu PRIVATE MESH_HAS_TOOLKIT)
  add_test(NAME unit.gpu_builtin
           COMMAND ${MESH_NVCC} -cubin -arch=sm_75 ${PROJECT_SOURCE_DIR}/gpu/builtin.ptx)
  set_tests_properties(unit.gpu_builtin PROPERTIES LABELS unit)
endif()
