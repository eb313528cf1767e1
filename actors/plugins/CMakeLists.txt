mesh_add_concern(plugins PUBLIC mesh_exec mesh_policy mesh_schema_plugins mesh_schema_blobs
                 mesh_schema_policy_book mesh_schema_sharing mesh_sdk)
