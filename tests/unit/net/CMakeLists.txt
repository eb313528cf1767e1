mesh_add_unit_tests(net mesh_net)
