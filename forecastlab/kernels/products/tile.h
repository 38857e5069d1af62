// Products whose sums stay in registers. With constant sizes every loop over a tile unrolls.
#include "vector.h"

#define TILE_VECTORS (REGISTERS == 32 ? 4 : 2)
#define MOST_TILE_ROWS 12
#define TILE_ROWS(vectors) MIN(MOST_TILE_ROWS, REGISTERS * 3 / 4 / MAX(vectors, 1))

typedef vec Tile[MOST_TILE_ROWS][TILE_VECTORS];
#define EACH_IN_TILE(row, rows, v, vectors) \
  UNROLL for (int row = 0; row < (rows); row++) UNROLL for (int v = 0; v < (vectors); v++)

// sum[row][v] += a[row, k] * b[k, v] over k: scalars times vectors.
INLINE void multiply_tile(Tile sum, int rows, int vectors, long depth, const float *a, long a_row, long a_k,
                          const vec *b, long b_k, long b_v) {
  for (long k = 0; k < depth; k++) {
    vec column[TILE_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) column[v] = b[k * b_k + v * b_v];
    EACH_IN_TILE(row, rows, v, vectors) sum[row][v] += a[row * a_row + k * a_k] * column[v];
  }
}
