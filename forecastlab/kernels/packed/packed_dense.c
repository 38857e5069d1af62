// The product of packed.h. If NORMED, each row of x is first divided by its root mean square.
//
// If PAIRED, two of every three terms share one multiplication (Winograd, 1968):
//   x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1,
// where the last two products are needed only once for each row and each column. That is faster on a CPU whose adders
// would otherwise stand idle beside its multipliers. It is accurate only where x and w are of one size, so rows are
// first scaled to a root mean square of 1, as w's columns have been. `pairs` holds their sums of w0 w1.
#include "packed.h"

#if REGISTERS == 32 && (defined(__znver4__) || defined(__znver5__))
#define IDLE_ADDERS 1
#else
#define IDLE_ADDERS 0
#endif

// A value of x that meets a single vector is broadcast as it is read. Doing so beforehand would occupy an adder.
#define VECTORS (PAIRED ? 1 : TILE_VECTORS)
#define STEP TILE_ROWS(VECTORS)
#define ACROSS (PANEL / LANES)
#define TRIPLES (PAIRED ? INPUTS / 3 * 3 : 0)  // the terms that are taken three at a time
#define RUN 96  // terms in a partial sum: one sum of thousands has several times the rounding error
#define TINY 1e-30f  // so that a row of zeros can be scaled

// What turns sums over a scaled row into those over the given one.
typedef struct { float scale, pairs; } Row;

INLINE Row scale_row(float *restrict to, const float *restrict from) {
  vec squares = 0;
  for (long k = 0; k < INPUTS; k += LANES) {
    const vec part = load_lanes(from + k, 1, INPUTS - k);
    squares += part * part;
  }
  const float mean = sum_lanes(squares) / INPUTS, scale = __builtin_sqrtf(mean + TINY), inverse = 1 / scale;
  for (long k = 0; k < INPUTS; k++) to[k] = from[k] * inverse;
  double pairs = 0;
  for (long k = 0; k < TRIPLES; k += 3) pairs += (double)to[k] * to[k + 1];
  return (Row){NORMED ? scale / __builtin_sqrtf(mean + EPS) : scale, pairs};
}

// Adds the terms `from` up to `to`, for STEP rows of x.
INLINE void add_run(Tile total, const float *x, const vec *w, long from, long to) {
  Tile sum;
  EACH_IN_TILE(row, STEP, v, VECTORS) sum[row][v] = 0;
  long k = from;
  ROLLED for (; PAIRED && k < MIN(to, TRIPLES); k += 3)
    EACH_IN_TILE (row, STEP, v, VECTORS) {
      const float *three = x + row * INPUTS + k;
      sum[row][v] += (three[0] + w[(k + 1) * ACROSS + v]) * (three[1] + w[k * ACROSS + v]);
      sum[row][v] += three[2] * w[(k + 2) * ACROSS + v];
    }
  if (TRIPLES < INPUTS) multiply_tile(sum, STEP, VECTORS, to - k, x + k, INPUTS, 1, w + k * ACROSS, ACROSS, 1);
  EACH_IN_TILE(row, STEP, v, VECTORS) total[row][v] += sum[row][v];
}

KERNEL(float *y, float *scaled, Row *of_row, const float *x, const float *w, const float *scales, const float *bias,
       const float *residual, const int *count, const float *pairs) {
  const long rows = *count, blocks = CEIL_DIV(rows, BLOCK);
  FOR_EACH(block, blocks)
    for (long row = block * BLOCK; row < MIN(rows, (block + 1) * BLOCK); row++)
      of_row[row] = scale_row(scaled + row * INPUTS, x + row * INPUTS);
  FOR_EACH(task, blocks * PANELS) {
    const long panel = task % PANELS, top = task / PANELS * BLOCK, bottom = MIN(rows, top + BLOCK);
    for (long first = top; first < bottom; first += STEP)  // `scaled` has spare rows for the last tile
      ROLLED for (long part = 0; part < PANEL; part += VECTORS * LANES) {
        const long left = panel * PANEL + part;
        Tile total;
        EACH_IN_TILE(row, STEP, v, VECTORS) total[row][v] = PAIRED ? -((const vec *)(pairs + left))[v] : (vec)0;
        ROLLED for (long from = 0; from < INPUTS; from += RUN)
          add_run(total, scaled + first * INPUTS, (const vec *)(w + panel * INPUTS * PANEL + part), from,
                  INPUTS % RUN ? MIN(from + RUN, INPUTS) : from + RUN);
        ROLLED for (long row = first; row < MIN(first + STEP, bottom); row++)
          UNROLL for (int v = 0; v < VECTORS; v++)
            finish(y, scales, bias, residual, row, left + v * LANES,
                   (total[row - first][v] - of_row[row].pairs) * of_row[row].scale);
      }
  }
}
