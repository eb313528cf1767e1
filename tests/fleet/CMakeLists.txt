add_subdirectory(harness)
add_subdirectory(programs)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fleet_tests ${sources})
target_link_libraries(fleet_tests PRIVATE mesh_harness mesh_gpu_double mesh_net)
target_compile_options(fleet_tests PRIVATE ${MESH_TEST_OPTIONS})
add_dependencies(fleet_tests fleet_test_programs)
set_source_files_properties(as_users.cpp fixtures_test.cpp gpu_programs_test.cpp mpi_test.cpp policy_test.cpp
                            PROPERTIES COMPILE_DEFINITIONS MESH_SOURCE="${PROJECT_SOURCE_DIR}")
set_target_properties(fleet_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)

# add_fleet_test(NAME filter...) is the CTest test fleet.NAME, which fails if it finds no case.
function(add_fleet_test name)
  add_test(NAME fleet.${name} COMMAND fleet_tests ${ARGN})
  set_tests_properties(fleet.${name} PROPERTIES LABELS fleet TIMEOUT 900
                       FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

foreach(source IN LISTS sources)
  if(source MATCHES "([a-z_]+)_test.cpp$")
    add_fleet_test(${CMAKE_MATCH_1} --source-file=*/${CMAKE_MATCH_0} --test-suite-exclude=needs-*)
  endif()
endforeach()

# Other tests would be foreign load to these.
add_fleet_test(needs-quiet --test-suite=needs-quiet)
set_tests_properties(fleet.needs-quiet PROPERTIES RUN_SERIAL ON
                     SKIP_REGULAR_EXPRESSION "MESSAGE: skipped:")

# A case that needs a privilege is a test of its own, so that CTest can report it as skipped.
foreach(need cgroup namespaces root)
  add_fleet_test(needs-${need} --test-suite=needs-${need})
  set_tests_properties(fleet.needs-${need} PROPERTIES SKIP_REGULAR_EXPRESSION "MESSAGE: skipped:")
endforeach()

# Its members take any other test's work for the load of their host's owner.
set_tests_properties(fleet.services_busy PROPERTIES RUN_SERIAL ON
                     SKIP_REGULAR_EXPRESSION "MESSAGE: skipped:")

# Its hog is noticed only with a quarter of a CPU, which other tests could take from it.
set_tests_properties(fleet.load PROPERTIES RUN_SERIAL ON)
