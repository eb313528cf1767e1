mesh_add_unit_tests(events mesh_node)
