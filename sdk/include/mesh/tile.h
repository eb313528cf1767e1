/* The payload that `--image` assembles: one or more tiles, one after another. Valid C99, C++ and
 * CUDA.
 *
 * A tile is this header and then width * height pixels, row by row from the top. A pixel is three
 * floats: the mean red, green and blue of its samples, in linear light. All is little-endian.
 */
#ifndef MESH_TILE_H
#define MESH_TILE_H

/* NOLINTBEGIN(modernize-*): this is C. */

/* "TIL1" */
#define MESH_TILE_MAGIC 0x314c4954U

typedef struct mesh_tile {
  unsigned magic;
  /* The same in every tile of a job. */
  unsigned image_width;
  unsigned image_height;
  unsigned x;
  unsigned y;
  unsigned width;
  unsigned height;
  /* How many samples each pixel is the mean of, which is its weight. */
  unsigned samples;
} mesh_tile;

/* NOLINTEND(modernize-*) */

#endif
