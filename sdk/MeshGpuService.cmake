# Builds services whose view is in device memory. Any CMake project may include this file.
include_guard(GLOBAL)
include(${CMAKE_CURRENT_LIST_DIR}/MeshProgram.cmake)

# mesh_use_kernels(TARGET FILE) has a service see the file's path as MESH_KERNELS_FILE, and builds
# it again when the file changes.
function(mesh_use_kernels target file)
  target_compile_definitions(${target} PRIVATE MESH_KERNELS_FILE="${file}")
  get_target_property(sources ${target} SOURCES)
  set_property(SOURCE ${sources} APPEND PROPERTY OBJECT_DEPENDS ${file})
endfunction()

# mesh_add_gpu_service(NAME kernels.cu source...) builds NAME.so, with the kernels in it, as the
# target NAME, in the current build folder. Without the toolkit that target does nothing.
function(mesh_add_gpu_service name kernels)
  mesh_builds_kernels(builds_kernels)
  if(NOT builds_kernels)
    add_custom_target(${name})
    return()
  endif()
  mesh_add_gpu_program(${name} ${kernels})
  mesh_add_program(${name} ${ARGN})
  add_dependencies(${name} ${name}_fatbin)
  mesh_use_kernels(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.fatbin)
endfunction()
