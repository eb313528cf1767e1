if(MESH_TESTS)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(mesh-bench ${sources})
  target_link_libraries(mesh-bench
    PRIVATE mesh_harness mesh_cli mesh_catalog mesh_jobs mesh_net mesh_sdk mesh_sim_scenarios
            CLI11::CLI11 OpenSSL::SSL Threads::Threads ${CMAKE_DL_LIBS})
  add_executable(mesh-bench-spin spin_command/main.cpp)
  set_target_properties(mesh-bench-spin PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  add_dependencies(mesh-bench python mesh-bench-spin)
  set_source_files_properties(python.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                              COMPILE_DEFINITIONS MESH_SOURCE="${PROJECT_SOURCE_DIR}")
endif()
