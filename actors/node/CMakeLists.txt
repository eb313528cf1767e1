mesh_add_concern(node
  PUBLIC mesh_trace mesh_net mesh_store mesh_consensus mesh_fleet mesh_blobs mesh_jobs mesh_services
         mesh_files mesh_gangs mesh_plugins mesh_images mesh_api mesh_shell mesh_events
  PRIVATE mesh_gpu)
