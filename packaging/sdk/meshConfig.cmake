# find_package(mesh): the headers as mesh::sdk, and the functions mesh_add_program,
# mesh_add_gpu_program and mesh_add_gpu_service.
if(CMAKE_VERSION VERSION_LESS 3.20)
  set(mesh_FOUND FALSE)
  set(mesh_NOT_FOUND_MESSAGE "mesh needs CMake 3.20 or later, and this is ${CMAKE_VERSION}")
  return()
endif()
cmake_policy(VERSION 3.20...3.25)
include(${CMAKE_CURRENT_LIST_DIR}/MeshGpuService.cmake)
