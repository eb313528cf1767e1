mesh_add_unit_tests(mesh mesh_cli mesh_images mesh_policy Threads::Threads rapidcheck)
# A deploy reads the declaration in a real service's file.
add_dependencies(unit_mesh counter)
set_source_files_properties(deploy_test.cpp lockstep_test.cpp PROPERTIES
                            COMPILE_DEFINITIONS MESH_COUNTER="$<TARGET_FILE:counter>")
