include(${PROJECT_SOURCE_DIR}/sdk/MeshGpuService.cmake)

add_custom_target(examples)
foreach(name collatz counter life noop primes relay scramble spin)
  mesh_add_program(${name} ${name}.cpp)
  add_dependencies(examples ${name})
endforeach()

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
