mesh_add_concern(blobs
  PUBLIC mesh_base mesh_store mesh_consensus mesh_fleet mesh_schema_blob_care mesh_schema_blob_book
         mesh_schema_backup)
