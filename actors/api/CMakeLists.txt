mesh_add_concern(api PUBLIC mesh_base mesh_fleet mesh_schema_api mesh_schema_blobs mesh_schema_jobs
         mesh_schema_policy mesh_schema_services mesh_exec_headers mesh_schema_terminal
         mesh_schema_access mesh_schema_watch mesh_schema_inputs
         mesh_schema_web
  PRIVATE OpenSSL::Crypto
          mesh_schema_metrics mesh_schema_backup mesh_schema_versions
          mesh_schema_gang_book mesh_policy mesh_schema_blob_care mesh_schema_shell mesh_schema_sums
          mesh_schema_policy_book mesh_schema_sharing mesh_schema_sidelines mesh_schema_usage
          mesh_schema_gang_streams mesh_schema_events)
