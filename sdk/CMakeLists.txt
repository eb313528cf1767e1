include(${CMAKE_CURRENT_SOURCE_DIR}/MeshProgram.cmake)
add_subdirectory(python_host)
