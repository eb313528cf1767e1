include(${CMAKE_CURRENT_SOURCE_DIR}/MeshProgram.cmake)
