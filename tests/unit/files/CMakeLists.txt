mesh_add_unit_tests(files mesh_files)
