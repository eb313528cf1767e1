mesh_add_concern(gangs PUBLIC mesh_jobs)
