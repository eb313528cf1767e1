mesh_add_concern(policy PUBLIC mesh_base mesh_schema_cards mesh_schema_fleet mesh_schema_jobs
                 mesh_schema_policy mesh_schema_sharing)
