file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mesh_sim_scenarios STATIC ${sources})
target_link_libraries(mesh_sim_scenarios PUBLIC mesh_sim_checkers PRIVATE mesh_trace)
