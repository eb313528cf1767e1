file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mesh_sim_checkers STATIC ${sources})
target_link_libraries(mesh_sim_checkers PUBLIC mesh_sim_world)
