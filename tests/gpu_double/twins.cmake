# The kernels that the double can run.
set(entry_points mesh_gpu_run mesh_gpu_setup)
mesh_add_gpu_twin(builtin ${PROJECT_SOURCE_DIR}/gpu/builtin.cu KERNELS mesh_gather)
mesh_add_gpu_twin(collatz ${PROJECT_SOURCE_DIR}/examples/collatz.cu KERNELS mesh_gpu_run
                  IMAGE ${CMAKE_BINARY_DIR}/examples/collatz.fatbin)
mesh_add_gpu_twin(faulty ${PROJECT_SOURCE_DIR}/examples/faulty.cu KERNELS ${entry_points}
                  IMAGE ${CMAKE_BINARY_DIR}/examples/faulty.fatbin)
mesh_add_gpu_twin(render ${PROJECT_SOURCE_DIR}/examples/render/render.cu KERNELS ${entry_points}
                  IMAGE ${CMAKE_BINARY_DIR}/examples/render.fatbin)
mesh_add_gpu_twin(antics ${CMAKE_CURRENT_SOURCE_DIR}/antics.cu KERNELS ${entry_points})
mesh_add_gpu_twin(gpu_counter ${PROJECT_SOURCE_DIR}/examples/gpu_counter.cu
                  KERNELS mesh_view_scan counter_add counter_scramble counter_digest
                  IMAGE ${CMAKE_BINARY_DIR}/examples/gpu_counter.fatbin)
