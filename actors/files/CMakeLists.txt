mesh_add_concern(files
  PUBLIC mesh_base mesh_fleet mesh_exec mesh_schema_parcels mesh_schema_api mesh_schema_blobs
         mesh_schema_jobs)
