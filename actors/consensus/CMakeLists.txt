mesh_add_concern(consensus PUBLIC mesh_base)
