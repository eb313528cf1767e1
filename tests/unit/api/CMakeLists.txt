mesh_add_unit_tests(api mesh_api)
