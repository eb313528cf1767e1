mesh_add_concern(files PUBLIC mesh_base mesh_fleet mesh_exec)
