mesh_add_unit_tests(fleet mesh_fleet)
