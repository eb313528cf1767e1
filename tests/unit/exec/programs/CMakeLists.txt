include(${PROJECT_SOURCE_DIR}/sdk/MeshProgram.cmake)

mesh_add_program(antics antics.cpp)
mesh_add_program(plain_c plain_c.c)
mesh_add_program(no_entry no_entry.c)
set_target_properties(plain_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
