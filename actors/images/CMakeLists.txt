find_path(PNG_INCLUDE_DIR png.h REQUIRED)
# The archives come first, since each shared library costs every command start-up time.
find_library(PNG_LIBRARY NAMES libpng.a png REQUIRED)
find_library(ZLIB_LIBRARY NAMES libz.a z REQUIRED)

mesh_add_concern(images
  PUBLIC mesh_base mesh_exec mesh_fleet_headers
  PRIVATE ${PNG_LIBRARY} ${ZLIB_LIBRARY})
target_include_directories(mesh_images PUBLIC ${PROJECT_SOURCE_DIR}/sdk/include)
target_include_directories(mesh_images SYSTEM PRIVATE ${PNG_INCLUDE_DIR})
# A fused multiply and add rounds differently, and every host must make the same picture of a sum.
target_compile_options(mesh_images PRIVATE -ffp-contract=off)
mesh_batch_apart(client blob_window canvas picture tile_pages tone_mapping)
