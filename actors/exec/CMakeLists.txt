mesh_add_concern(exec PUBLIC mesh_base mesh_schema_exec)
