mesh_add_concern(consensus
  PUBLIC mesh_base mesh_schema_store mesh_schema_consensus mesh_schema_persist mesh_schema_raft
         mesh_schema_metrics)
