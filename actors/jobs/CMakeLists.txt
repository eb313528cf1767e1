mesh_add_concern(jobs PUBLIC mesh_consensus mesh_policy mesh_exec mesh_blobs)
