mesh_add_concern(store
  PUBLIC mesh_base mesh_schema_store mesh_schema_persist mesh_schema_backup
  PRIVATE SQLite::SQLite3)
mesh_batch_apart(client blob_files)
