mesh_add_unit_tests(shell mesh_shell)
