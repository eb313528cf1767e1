mesh_add_unit_tests(gangs mesh_gangs)
