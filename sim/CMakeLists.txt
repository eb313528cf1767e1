mesh_add_folders()
