mesh_add_unit_tests(formats mesh_backup_file mesh_blobs mesh_exec mesh_images mesh_net
                    SQLite::SQLite3)
