find_package(PNG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mesh-selftest ${sources})
target_link_libraries(mesh-selftest
  PRIVATE mesh_cli mesh_node_tool mesh_fleet mesh_gpu nlohmann_json::nlohmann_json PNG::PNG
          Threads::Threads)
