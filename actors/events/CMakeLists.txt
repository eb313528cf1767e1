mesh_add_concern(events PUBLIC mesh_consensus mesh_fleet mesh_schema_events
  PRIVATE mesh_services mesh_policy)
