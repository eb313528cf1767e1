include(${PROJECT_SOURCE_DIR}/sdk/MeshProgram.cmake)

mesh_add_program(antics antics.cpp)
mesh_add_program(laden laden.cpp)
mesh_add_program(plain_c plain_c.c)
mesh_add_program(no_entry no_entry.c)
set_target_properties(plain_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

mesh_add_program(quirks quirks.cpp)
target_link_libraries(quirks PRIVATE Threads::Threads)
mesh_add_program(plain_service plain_service.c)
mesh_add_program(wrong_abi plain_service.c)
target_compile_definitions(wrong_abi PRIVATE WRONG_ABI)
set_target_properties(plain_service PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
