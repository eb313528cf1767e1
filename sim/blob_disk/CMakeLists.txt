add_library(mesh_sim_blob_disk STATIC memory_blobs.cpp)
target_include_directories(mesh_sim_blob_disk PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(mesh_sim_blob_disk PUBLIC mesh_blobs)
