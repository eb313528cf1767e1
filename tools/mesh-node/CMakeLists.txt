file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(mesh_node_tool STATIC ${sources})
target_include_directories(mesh_node_tool PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(mesh_node_tool PRIVATE MESH_VERSION="${PROJECT_VERSION}")
target_link_libraries(mesh_node_tool
  PUBLIC mesh_net mesh_blobs_headers
  PRIVATE mesh_node mesh_fleet mesh_gpu mesh_policy mesh_backup_file Threads::Threads CLI11::CLI11
          tomlplusplus::tomlplusplus)

add_executable(mesh-node main.cpp)
target_link_libraries(mesh-node PRIVATE mesh_node_tool)
