mesh_add_concern(store PUBLIC mesh_base PRIVATE SQLite::SQLite3)
mesh_batch_apart(client blob_files)
