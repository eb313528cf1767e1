add_library(mesh_sim_disk STATIC memory_disk.cpp memory_segments.cpp)
target_include_directories(mesh_sim_disk PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(mesh_sim_disk PUBLIC mesh_store)
