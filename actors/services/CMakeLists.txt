mesh_add_concern(services
  PUBLIC mesh_consensus mesh_fleet mesh_blobs mesh_policy mesh_schema_api mesh_schema_orders
         mesh_schema_policy_book mesh_schema_charges mesh_schema_lockstep
  PRIVATE mesh_jobs)
