// The last state [batch, node, hidden] from x [batch, node, step, feature] and offset [batch, step, 3 hidden].
// The weights are [feature + hidden][own, forward, reverse][output].
#include "diffusion.h"

typedef struct { vec offset[STEPS][3 * HIDDEN], reset_h[NODES][HIDDEN]; } Scratch;

// out = offset + the weights times [x, state] and its diffusions, for ITEMS nodes; those past the end repeat it.
INLINE void convolve(vec *restrict out, int outputs, const vec *offset, const vec *x, const vec *state,
                     const float *weight, Sparse graph, long first) {
  vec basis[ITEMS][3][WIDTH] CACHE_ALIGNED;
  for (int item = 0; item < ITEMS; item++) {
    const long node = MIN(first + item, NODES - 1);
    gather(basis[item][0], WIDTH, x, STEPS * FEATURES, FEATURES, graph, node);
    gather(basis[item][0] + FEATURES, WIDTH, state, HIDDEN, HIDDEN, graph, node);
    for (int o = 0; o < outputs; o++) out[item * outputs + o] = offset[o];
  }
  for (int way = 0; way < 3; way++)
    add_map(out, outputs, outputs, basis[0][way], 3 * WIDTH, WIDTH, ITEMS, weight + way * outputs, 1, 3 * outputs);
}

KERNEL(float *last, Trace *traces, Scratch *scratch, const float *x, const float *offset, const float *gate_weight,
       const float *candidate_weight, const int *start, const int *neighbour, const float *edge_weight) {
  const Sparse graph = {start, neighbour, edge_weight};
  for (long block = 0; block < BLOCKS; block++) {
    Trace *trace = traces + (TRAINING ? block : 0);
    const long row = block * LANES, rows = BATCH - row;
    FOR_EACH(part, PARTS) {
      if (part == 0)
        rows_to_lanes(scratch->offset[0], 1, offset + row * STEPS * 3 * HIDDEN, STEPS * 3 * HIDDEN, rows, STEPS * 3 * HIDDEN);
      const long first = part * PART, nodes = MIN(PART, NODES - first), window = STEPS * FEATURES;
      rows_to_lanes(trace->x[first][0], 1, x + (row * NODES + first) * window, NODES * window, rows, nodes * window);
      for (long node = first; node < first + nodes; node++)
        for (int j = 0; j < HIDDEN; j++) trace->h[0][node][j] = 0;
    }
    for (int t = 0; t < STEPS; t++) {
      const int slot = t % SLOTS, next = t + 1 < SLOTS ? t + 1 : 0;
      FOR_EACH(part, PARTS)
        for (long first = part * PART; first < MIN(NODES, (part + 1) * PART); first += ITEMS) {
          vec sums[ITEMS][2 * HIDDEN] CACHE_ALIGNED;
          convolve(sums[0], 2 * HIDDEN, scratch->offset[t], trace->x[0][t], trace->h[slot][0], gate_weight, graph, first);
          for (long node = first; node < MIN(NODES, first + ITEMS); node++) {
            vec *gates = trace->gates[slot][node];
            for (int j = 0; j < 2 * HIDDEN; j++) gates[j] = sigmoid(sums[node - first][j]);
            for (int j = 0; j < HIDDEN; j++) scratch->reset_h[node][j] = gates[HIDDEN + j] * trace->h[slot][node][j];
          }
        }
      FOR_EACH(part, PARTS)
        for (long first = part * PART; first < MIN(NODES, (part + 1) * PART); first += ITEMS) {
          vec sums[ITEMS][HIDDEN] CACHE_ALIGNED;
          convolve(sums[0], HIDDEN, scratch->offset[t] + 2 * HIDDEN, trace->x[0][t], scratch->reset_h[0],
                   candidate_weight, graph, first);
          for (long node = first; node < MIN(NODES, first + ITEMS); node++) {
            vec *state = t + 1 < STEPS ? trace->h[next][node] : sums[node - first];
            for (int j = 0; j < HIDDEN; j++) {
              const vec candidate = trace->candidate[slot][node][j] = hyperbolic_tangent(sums[node - first][j]);
              state[j] = candidate + trace->gates[slot][node][j] * (trace->h[slot][node][j] - candidate);
            }
            if (t + 1 == STEPS) lanes_to_rows(last + (row * NODES + node) * HIDDEN, NODES * HIDDEN, state, rows, HIDDEN);
          }
        }
    }
  }
}
