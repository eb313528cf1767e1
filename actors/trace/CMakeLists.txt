mesh_add_concern(trace PUBLIC mesh_base PRIVATE mesh_catalog Threads::Threads)
