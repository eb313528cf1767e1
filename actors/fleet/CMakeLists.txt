mesh_add_concern(fleet PUBLIC mesh_base mesh_consensus PRIVATE mesh_net_headers PkgConfig::HWLOC)
