mesh_add_concern(net
  PUBLIC mesh_base mesh_schema_net mesh_schema_link mesh_schema_api mesh_schema_shell
         mesh_schema_clients mesh_schema_metrics
  PRIVATE OpenSSL::SSL OpenSSL::Crypto Threads::Threads mesh_schema_lockstep
          mesh_schema_consensus mesh_schema_orders mesh_schema_roster mesh_schema_blob_census
          mesh_schema_sums mesh_schema_blob_care mesh_schema_jobs mesh_schema_leases
          mesh_schema_parcels mesh_schema_access mesh_schema_sharing mesh_schema_sidelines
          mesh_schema_terminal mesh_schema_gangs mesh_schema_gang_streams mesh_schema_pmi
          mesh_schema_replay mesh_schema_inputs mesh_schema_open_jobs mesh_schema_versions)
mesh_batch_apart(client client_folder endpoint)
mesh_batch_apart(crypto certificate)
