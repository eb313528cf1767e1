if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  # On their own, against an installed mesh.
  cmake_minimum_required(VERSION 3.20)
  project(mesh_examples LANGUAGES C CXX)
  set(CMAKE_CXX_STANDARD 20)
  find_package(mesh REQUIRED)
else()
  include(${PROJECT_SOURCE_DIR}/sdk/MeshGpuService.cmake)
endif()

add_custom_target(examples)
foreach(name collatz counter farm heat life noop primes relay scramble spin)
  mesh_add_program(${name} ${name}.cpp)
  add_dependencies(examples ${name})
endforeach()

# Its checksum is the same on every host only if no multiplication is fused with an addition.
target_compile_options(heat PRIVATE -ffp-contract=off $<$<CONFIG:Release>:-O3>)

mesh_add_program(owners owners.c)
add_dependencies(examples owners)

mesh_add_gpu_program(collatz collatz.cu)
mesh_add_gpu_program(faulty faulty.cu)
add_dependencies(examples collatz_fatbin faulty_fatbin)

# Neither compiler may fuse a multiplication with an addition, or their pixels would differ.
mesh_add_program(render render/render.cpp)
target_compile_options(render PRIVATE -ffp-contract=off -fno-math-errno)
mesh_add_gpu_program(render render/render.cu --fmad=false)
add_dependencies(examples render render_fatbin)

mesh_add_gpu_service(gpu_counter gpu_counter.cu gpu_counter.cpp)
add_dependencies(examples gpu_counter)

# `mesh selftest gpu` has NVRTC compile it.
configure_file(faulty.cu faulty.cu COPYONLY)

# Plain `mpicc` may be Open MPI's.
find_program(MESH_MPICC mpicc.mpich DOC "MPICH's C compiler")
if(MESH_MPICC)
  set(sources ${CMAKE_CURRENT_SOURCE_DIR}/mpi_primes.c ${CMAKE_CURRENT_SOURCE_DIR}/mpich_finalize.c)
  add_custom_command(OUTPUT mpi_primes DEPENDS ${sources}
                     COMMAND ${MESH_MPICC} -O2 -Wall -Wextra -Werror ${sources} -o mpi_primes)
  add_custom_target(mpi_example ALL DEPENDS mpi_primes)
  add_dependencies(examples mpi_example)
endif()

if(MESH_MPICC AND PROJECT_NAME STREQUAL mesh)
  # Never built: it gives the linter a compile command.
  pkg_check_modules(MPICH QUIET mpich)
  add_library(mpi_example_for_lint OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(mpi_example_for_lint SYSTEM PRIVATE ${MPICH_INCLUDE_DIRS})
endif()
