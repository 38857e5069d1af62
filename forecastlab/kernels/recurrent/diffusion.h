// The diffusion GRU on LANES windows at a time: a node's value is a vector, so a neighbour's is one load.
#include "lanes.h"

#define WIDTH (FEATURES + HIDDEN)
#define BLOCKS CEIL_DIV(BATCH, LANES)
#define PARTS CEIL_DIV(NODES, PART)
#define ITEMS TILE_VECTORS
#define NARROW (2 * HIDDEN + WIDTH + 2 <= REGISTERS)  // one node's values and sums fit into the registers
#define BASES (1 + MATRICES)  // a node's own values, and their sum over neighbours by each matrix
#define H(input) ((input) + FEATURES)
#define SLOTS (TRAINING ? STEPS : 1)  // a forecast keeps only the current step

// Sparse matrices by rows, one's after another's.
typedef struct { const int *start, *neighbour; const float *weight; } Sparse;

// What the backward pass needs of one block.
typedef struct {
  vec input[SLOTS][NODES][WIDTH];       // x, and h before the step
  vec gates[SLOTS][NODES][2 * HIDDEN];  // update, reset
  vec candidate[SLOTS][NODES][HIDDEN];
} Trace;

// The trace is too large for the cache, and a small hidden size has too little arithmetic to hide the misses.
INLINE void prefetch(const vec *values, int count) {
  if (HIDDEN <= 16)
    UNROLL for (int at = 0; at < count * LANES; at += 16) __builtin_prefetch((const float *)values + at, 0, 2);
}

INLINE void gather_span(vec *restrict out, const vec *values, long stride, int span, Sparse graph, long row) {
  vec sum[REGISTERS];
  UNROLL for (int j = 0; j < span; j++) sum[j] = 0;
  ROLLED for (int edge = graph.start[row]; edge < graph.start[row + 1]; edge++) {
    const vec *neighbour = values + graph.neighbour[edge] * stride;
    UNROLL for (int j = 0; j < span; j++) sum[j] += graph.weight[edge] * neighbour[j];
  }
  UNROLL for (int j = 0; j < span; j++) out[j] = sum[j];
}

// out [BASES][size] from values [node][size]: the node's own, and its sums over neighbours.
INLINE void gather(vec *restrict out, const vec *values, int size, Sparse graph, long node) {
  const int span = REGISTERS / 2, whole = size - size % span;
  for (int j = 0; j < size; j++) out[j] = values[node * size + j];
  UNROLL for (int direction = 0; direction < MATRICES; direction++) {
    vec *to = out + (direction + 1) * size;
    const long row = direction * NODES + node;
    for (int j = 0; j < whole; j += span) gather_span(to + j, values + j, size, span, graph, row);
    if (whole < size) gather_span(to + whole, values + whole, size, size - whole, graph, row);
  }
}

// One row of `gather`, for a narrow cell.
INLINE void gather_basis(vec *restrict out, const vec *values, int size, Sparse graph, long node, int basis) {
  if (basis == 0) UNROLL for (int j = 0; j < size; j++) out[j] = values[node * size + j];
  else gather_span(out, values, size, size, graph, (basis - 1) * NODES + node);
}
