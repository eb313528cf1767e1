mesh_add_unit_tests(store mesh_store mesh_sim_disk SQLite::SQLite3)
