# Services for the driver's double, in build/tests/programs/. Their kernels are its stand-ins, so
# they need no toolkit.
include(${PROJECT_SOURCE_DIR}/sdk/MeshGpuService.cmake)
add_custom_target(gpu_test_services)

function(add_gpu_test_service name source twin)
  mesh_add_program(${name} ${source})
  mesh_use_kernels(${name} ${CMAKE_BINARY_DIR}/tests/gpu_double/twins/${twin}.ptx)
  set_target_properties(${name} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/programs)
  add_dependencies(gpu_test_services ${name})
endfunction()

add_gpu_test_service(doubled_counter ${PROJECT_SOURCE_DIR}/examples/gpu_counter.cpp gpu_counter)
add_gpu_test_service(card_probe card_probe.cpp gpu_counter)
add_gpu_test_service(without_scan card_probe.cpp collatz)
add_dependencies(fleet_tests gpu_test_services)
