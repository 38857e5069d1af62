// As the kernel in sparse.py: each of MATRICES sparse matrices times x [1 or matrix, example, node, column].
#include "vector.h"

#define SPAN 8  // vectors whose sums stay in registers

INLINE void sum_span(float *out, const float *x, long columns, const int *neighbour, const float *weight, int entries) {
  vec sum[SPAN];
  UNROLL for (int v = 0; v < CEIL_DIV(columns, LANES); v++) sum[v] = 0;
  for (int entry = 0; entry < entries; entry++)
    UNROLL for (int v = 0; v < CEIL_DIV(columns, LANES); v++)
      sum[v] += weight[entry] * load_lanes(x + neighbour[entry] * COLUMNS + v * LANES, 1, columns - v * LANES);
  UNROLL for (int v = 0; v < CEIL_DIV(columns, LANES); v++)
    store_lanes(out + v * LANES, 1, columns - v * LANES, sum[v]);
}

KERNEL(float *out, const float *x, const int *start, const int *neighbour, const float *weight) {
  const long span = SPAN * LANES, spans = CEIL_DIV(COLUMNS, span);
  FOR_EACH(task, MATRICES * EXAMPLES * spans) {
    const long plane = task / spans, left = task % spans * span;
    const float *given = x + plane % GIVEN_PLANES * NODES * COLUMNS + left;
    for (long node = 0; node < NODES; node++) {
      const long row = plane / EXAMPLES * NODES + node, first = start[row], entries = start[row + 1] - first;
      float *sums = out + (plane * NODES + node) * COLUMNS + left;
      if (left + span <= COLUMNS) sum_span(sums, given, span, neighbour + first, weight + first, entries);
      else sum_span(sums, given, COLUMNS % span, neighbour + first, weight + first, entries);
    }
  }
}
