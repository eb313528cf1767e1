mesh_add_concern(fleet
  PUBLIC mesh_base mesh_consensus mesh_schema_api mesh_schema_link mesh_schema_net
         mesh_schema_cards mesh_schema_roster mesh_schema_clients
  PRIVATE mesh_net_headers PkgConfig::HWLOC)
