mesh_add_concern(policy
  PUBLIC mesh_base mesh_consensus mesh_schema_cards mesh_schema_fleet mesh_schema_jobs
         mesh_schema_policy_book mesh_schema_sharing
  PRIVATE mesh_blobs)
mesh_batch_apart(member admission cores ledger placement policy_book service_score shares)
