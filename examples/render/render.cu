// render.cpp for a GPU: a thread for each pixel of a tile.
#include "picture.hpp"
#include "still_life.hpp"

extern "C" __global__ void mesh_gpu_setup(mesh_gpu_job* job) {
  // The state starts as zeros, which is an empty scene.
  auto& picture = *static_cast<render::Picture*>(job->state);
  if (!render::read_settings(job->text, picture.settings, job->error)) return;
  render::build_still_life(picture.scene);
  job->threads_per_item = picture.tile_pixels();
  job->payload_bytes = picture.payload_bytes();
}

extern "C" __global__ void mesh_gpu_run(mesh_gpu_batch batch) {
  unsigned long long index = 0;
  unsigned lane = 0;
  if (!mesh_gpu_place(batch, &index, &lane)) return;
  const auto& picture = *static_cast<const render::Picture*>(batch.state);
  auto* payload = reinterpret_cast<mesh_tile*>(batch.payloads + index * batch.payload_bytes);
  const unsigned long long checksum = picture.render(mesh_gpu_number(batch, index), lane, payload);
  atomicAdd(reinterpret_cast<unsigned long long*>(batch.values + index), checksum);
}
