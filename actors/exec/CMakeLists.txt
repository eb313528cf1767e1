mesh_add_concern(exec PUBLIC mesh_base)
mesh_batch_apart(member closed_packs deputy gpu_worker gpu_worker_life launch_plan member_users
                 rank_passage runner runner_life service_disk terminal_askers user_start view_writer
                 worker worker_batch worker_life worker_process worker_rank)
mesh_batch_apart(process family hatch memory_groups use_watch worker_meter)
