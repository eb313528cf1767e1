mesh_add_concern(store PUBLIC mesh_base)
