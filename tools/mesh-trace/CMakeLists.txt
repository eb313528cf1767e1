file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mesh-trace ${sources})
target_link_libraries(mesh-trace PRIVATE mesh_cli mesh_catalog mesh_trace mesh_node)
