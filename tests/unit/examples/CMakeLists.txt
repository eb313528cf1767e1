include(${PROJECT_SOURCE_DIR}/sdk/MeshProgram.cmake)

mesh_add_unit_tests(examples mesh_base mesh_sdk ${CMAKE_DL_LIBS})
add_dependencies(unit_examples examples)
mesh_builds_kernels(kernels)
target_include_directories(unit_examples PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_compile_options(unit_examples PRIVATE -ffp-contract=off)
target_compile_definitions(unit_examples PRIVATE MESH_EXAMPLES="$<TARGET_FILE_DIR:render>"
                           MESH_KERNELS=$<BOOL:${kernels}>)
