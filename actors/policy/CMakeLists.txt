mesh_add_concern(policy PUBLIC mesh_base mesh_consensus PRIVATE mesh_blobs)
mesh_batch_apart(member admission cores ledger placement policy_book service_score shares)
