mesh_add_unit_tests(jobs mesh_jobs rapidcheck)
