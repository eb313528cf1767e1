include(${PROJECT_SOURCE_DIR}/sdk/MeshProgram.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp rank_program/*.cpp service/*.cpp)
add_executable(mesh-worker ${sources})
target_include_directories(mesh-worker PRIVATE .)
target_link_libraries(mesh-worker PRIVATE mesh_exec mesh_gpu mesh_sdk ${CMAKE_DL_LIBS})
