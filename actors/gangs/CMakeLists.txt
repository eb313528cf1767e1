mesh_add_concern(gangs
  PUBLIC mesh_jobs mesh_schema_gangs mesh_schema_gang_seats mesh_schema_rank_process
         mesh_schema_replay
         mesh_schema_gang_streams mesh_schema_pmi)
