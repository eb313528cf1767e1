include(${PROJECT_SOURCE_DIR}/sdk/MeshProgram.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mesh-worker ${sources})
target_link_libraries(mesh-worker PRIVATE mesh_exec mesh_sdk ${CMAKE_DL_LIBS})
