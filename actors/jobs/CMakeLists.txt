mesh_add_concern(jobs
  PUBLIC mesh_consensus mesh_policy mesh_exec mesh_blobs mesh_schema_job_book
         mesh_schema_job_chores mesh_schema_charges mesh_schema_sidelines mesh_schema_usage
         mesh_schema_gang_seats mesh_schema_events mesh_schema_watch mesh_schema_inputs
         mesh_schema_open_jobs)
