// The product of packed.h. If NORMED, each row of x is first divided by its root mean square.
#include "packed.h"

#define STEP TILE_ROWS(TILE_VECTORS)
#define RUN 128  // terms in a partial sum: one sum of thousands has several times the rounding error

INLINE float inverse_rms(const float *row) {
  vec squares = 0;
  for (long k = 0; k < INPUTS; k += LANES) {
    const vec part = load_lanes(row + k, 1, INPUTS - k);
    squares += part * part;
  }
  return 1 / __builtin_sqrtf(sum_lanes(squares) / INPUTS + EPS);
}

KERNEL(float *y, float *factors, const float *x, const float *w, const float *bias, const float *residual,
       const int *count) {
  const long rows = *count, blocks = CEIL_DIV(rows, BLOCK);
  if (NORMED)
    FOR_EACH(block, blocks)
      for (long row = block * BLOCK; row < MIN(rows, (block + 1) * BLOCK); row++)
        factors[row] = inverse_rms(x + row * INPUTS);
  FOR_EACH(task, blocks * PANELS) {
    const long panel = task % PANELS, top = task / PANELS * BLOCK, bottom = MIN(rows, top + BLOCK);
    for (long part = 0; part < PANEL; part += TILE_VECTORS * LANES)
      for (long next = top; next < bottom; next += STEP) {
        const long first = MIN(next, ROWS - STEP);  // the last tile must not reach beyond x
        Tile total;
        EACH_IN_TILE(row, STEP, v, TILE_VECTORS) total[row][v] = 0;
        ROLLED for (long from = 0; from < INPUTS; from += RUN) {
          Tile sum;
          EACH_IN_TILE(row, STEP, v, TILE_VECTORS) sum[row][v] = 0;
          multiply_tile(sum, STEP, TILE_VECTORS, INPUTS % RUN ? MIN(RUN, INPUTS - from) : RUN,
                        x + first * INPUTS + from, INPUTS, 1,
                        (const vec *)(w + (panel * INPUTS + from) * PANEL + part), PANEL / LANES, 1);
          EACH_IN_TILE(row, STEP, v, TILE_VECTORS) total[row][v] += sum[row][v];
        }
        ROLLED for (long row = next; row < MIN(next + STEP, bottom); row++)
          UNROLL for (int v = 0; v < TILE_VECTORS; v++)
            finish(y, bias, residual, row, panel * PANEL + part + v * LANES,
                   total[row - first][v] * (NORMED ? factors[row] : 1.0f));
      }
  }
}
