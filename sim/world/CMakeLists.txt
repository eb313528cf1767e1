file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mesh_sim_world STATIC ${sources})
target_include_directories(mesh_sim_world PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(mesh_sim_world
  PUBLIC mesh_node mesh_sim_disk mesh_sim_blob_disk mesh_sim_easel mesh_catalog)
