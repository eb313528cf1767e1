file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mesh-remote ${sources})
target_link_libraries(mesh-remote PRIVATE mesh_net Threads::Threads)
