mesh_add_unit_tests(base rapidcheck)
