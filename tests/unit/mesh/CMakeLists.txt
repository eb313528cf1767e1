mesh_add_unit_tests(mesh mesh_cli Threads::Threads rapidcheck)
