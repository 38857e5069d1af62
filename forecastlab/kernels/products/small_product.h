// c = a b where sizes are known only at run time, so that one compiled kernel serves every small layer.
// It adds in the order of product.h, and so gives the same numbers.
#include "product.h"

#define VECTORISED _Pragma("clang loop vectorize_width(LANES) unroll(disable)")  // becomes one masked instruction

INLINE vec load_first(const float *restrict from, int count) {
  float lanes[LANES];
  VECTORISED for (int lane = 0; lane < LANES; lane++) lanes[lane] = lane < count ? from[lane] : 0;
  return *(const vec *)lanes;
}

INLINE void store_first(float *restrict to, int count, vec value) {
  const float *lanes = (const float *)&value;
  VECTORISED for (int lane = 0; lane < LANES; lane++) if (lane < count) to[lane] = lanes[lane];
}

// Adds one partial sum to a panel of c's columns, which is `vectors` wide: that is a constant.
INLINE void small_panel(Result c, Matrix a, const vec *panel, long rows, int columns, long depth, int first, int last,
                        int vectors) {
  const int step = 8 * vectors <= REGISTERS / 2 ? 8 : 4, tail = columns - (vectors - 1) * LANES;
  for (long top = 0; top < rows; top += step) {
    Tile sum;
    const float *left[MOST_TILE_ROWS];
    // The last tile is filled up with the last row.
    UNROLL for (int row = 0; row < step; row++) left[row] = a.data + MIN(top + row, rows - 1) * a.row;
    EACH_IN_TILE(row, step, v, vectors) sum[row][v] = 0;
    ROLLED for (long k = 0; k < depth; k++)
      EACH_IN_TILE(row, step, v, vectors) sum[row][v] += left[row][k * a.column] * panel[k * TILE_VECTORS + v];
    vec made[MOST_TILE_ROWS][TILE_VECTORS];  // in memory, so that the loop below need not be unrolled
    EACH_IN_TILE(row, step, v, vectors) made[row][v] = sum[row][v];
    ROLLED for (int row = 0; row < MIN(step, rows - top); row++) {
      float *to = c.data + (top + row) * c.row;
      const float *added = first ? c.bias : to;
      UNROLL for (int v = 0; v < vectors; v++) {
        const int whole = v < vectors - 1 || tail == LANES;
        vec value = made[row][v];
        if (added) value += whole ? *(const vec *)(added + v * LANES) : load_first(added + v * LANES, tail);
        if (last && c.relu) value = value < 0.0f ? (vec)0 : value;
        if (whole) *(vec *)(to + v * LANES) = value;
        else store_first(to + v * LANES, tail, value);
      }
    }
  }
}

INLINE void small_product(Result c, Matrix a, Matrix b, long rows, long columns, long depth) {
  vec panel[RUN * TILE_VECTORS] CACHE_ALIGNED;
  for (long left = 0; left < columns; left += PANEL) {
    const int width = MIN(PANEL, columns - left), vectors = CEIL_DIV(width, LANES);
    const Result to = {c.data + left, c.row, c.bias ? c.bias + left : 0, c.relu};
    for (long from = 0; from < depth; from += RUN) {
      const long span = MIN(RUN, depth - from);
      ROLLED for (int v = 0; v < vectors; v++) {
        const float *corner = b.data + from * b.row + (left + v * LANES) * b.column;
        if (b.column != 1) rows_to_lanes(panel + v, TILE_VECTORS, corner, b.column, width - v * LANES, span);
        else ROLLED for (long k = 0; k < span; k++)
          panel[k * TILE_VECTORS + v] = load_first(corner + k * b.row, width - v * LANES);
      }
      const Matrix part = {a.data + from * a.column, a.row, a.column};
      UNROLL for (int constant = 1; constant <= TILE_VECTORS; constant++)
        if (vectors == constant) small_panel(to, part, panel, rows, width, span, !from, from + span == depth, constant);
    }
  }
}
