// c = a b for matrices of any size. b is copied a panel at a time, so that the inner loop reads it in order.
#include "tile.h"

#define PANEL (TILE_VECTORS * LANES)
#define PANEL_DEPTH 1024
#define RUN 128  // terms in a partial sum: one sum of thousands has several times the rounding error
#define ROW_BLOCK 384
#define PRODUCT_TASKS(rows, columns) (CEIL_DIV(rows, ROW_BLOCK) * CEIL_DIV(columns, PANEL))

typedef struct { const float *data; long row, column; } Matrix;  // one of the two strides is 1
typedef struct { float *data; long row; const float *bias; int relu; } Result;  // bias may be null

INLINE void product_tile(Result c, int rows, int columns, Matrix a, const vec *panel, long depth, int first, int last) {
  const int vectors = CEIL_DIV(columns, LANES);
  for (long from = 0; from < depth; from += RUN) {
    const int begins = first && from == 0, ends = last && from + RUN >= depth;
    Tile sum;
    EACH_IN_TILE(row, rows, v, vectors) sum[row][v] = 0;
    multiply_tile(sum, rows, vectors, MIN(RUN, depth - from), a.data + from * a.column, a.row, a.column,
                  panel + from * vectors, vectors, 1);
    if (!begins || c.bias)
      EACH_IN_TILE(row, rows, v, vectors)
        sum[row][v] += load_lanes((begins ? c.bias : c.data + row * c.row) + v * LANES, 1, columns - v * LANES);
    if (ends && c.relu) EACH_IN_TILE(row, rows, v, vectors) sum[row][v] = sum[row][v] < 0.0f ? (vec)0 : sum[row][v];
    EACH_IN_TILE (row, rows, v, vectors)
      store_lanes(c.data + row * c.row + v * LANES, 1, columns - v * LANES, sum[row][v]);
  }
}

// One panel of columns, for the block of rows that begins at `top`.
INLINE void product_panel(Result c, Matrix a, Matrix b, long rows, int columns, long depth, long top) {
  const int vectors = CEIL_DIV(columns, LANES), step = TILE_ROWS(vectors), rest = rows % step;
  const long bottom = MIN(top + ROW_BLOCK, rows);
  vec panel[PANEL_DEPTH * TILE_VECTORS] CACHE_ALIGNED;
  // Reading along a's rows is sequential. Down its columns each step takes a new cache line, so panels are shallower.
  const long stretch = a.column == 1 ? PANEL_DEPTH : PANEL_DEPTH / 4;
  for (long from = 0; from < depth; from += stretch) {
    const long span = MIN(stretch, depth - from);
    if (b.column == 1)
      for (long k = 0; k < span; k++)
        UNROLL for (int v = 0; v < vectors; v++)
          panel[k * vectors + v] = load_lanes(b.data + (from + k) * b.row + v * LANES, 1, columns - v * LANES);
    else
      for (int v = 0; v < vectors; v++)
        rows_to_lanes(panel + v, vectors, b.data + v * LANES * b.column + from, b.column, columns - v * LANES, span);
    for (long row = top; row < bottom; row += step) {
      Result to = {c.data + row * c.row, c.row, c.bias, c.relu};
      Matrix left = {a.data + row * a.row + from * a.column, a.row, a.column};
      if (row + step <= bottom) product_tile(to, step, columns, left, panel, span, from == 0, from + span == depth);
      else product_tile(to, rest, columns, left, panel, span, from == 0, from + span == depth);
    }
  }
}

// One of the PRODUCT_TASKS(rows, columns) parts of a product. All sizes and strides should be constants.
INLINE void product_task(Result c, Matrix a, Matrix b, long rows, long columns, long depth, long task) {
  const long panels = CEIL_DIV(columns, PANEL), left = task % panels * PANEL, top = task / panels * ROW_BLOCK;
  c.data += left;
  b.data += left * b.column;
  if (c.bias) c.bias += left;
  if (left + PANEL <= columns) product_panel(c, a, b, rows, PANEL, depth, top);
  else product_panel(c, a, b, rows, columns % PANEL, depth, top);
}

// A whole product on one thread.
INLINE void product(Result c, Matrix a, Matrix b, long rows, long columns, long depth) {
  for (long task = 0; task < PRODUCT_TASKS(rows, columns); task++) product_task(c, a, b, rows, columns, depth, task);
}
