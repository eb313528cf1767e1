include(${PROJECT_SOURCE_DIR}/sdk/MeshProgram.cmake)

add_custom_target(examples)
foreach(name collatz counter noop primes relay scramble spin)
  mesh_add_program(${name} ${name}.cpp)
  add_dependencies(examples ${name})
endforeach()

mesh_add_gpu_program(collatz collatz.cu)
add_dependencies(examples collatz_fatbin)
