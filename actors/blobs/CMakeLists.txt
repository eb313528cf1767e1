mesh_add_concern(blobs PUBLIC mesh_base mesh_store mesh_consensus mesh_fleet)
