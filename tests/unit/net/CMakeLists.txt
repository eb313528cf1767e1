mesh_add_unit_tests(net mesh_net mesh_schema_consensus mesh_schema_jobs mesh_schema_leases
                    mesh_schema_parcels mesh_schema_raft mesh_schema_roster)
