// The last state [batch, node, hidden] from x [batch, node, step, feature] and offset [batch, step, 3 hidden].
// The weights are [basis][feature + hidden][output].
#include "diffusion.h"

typedef struct { vec offset[STEPS][3 * HIDDEN], x[STEPS][NODES][FEATURES], reset_input[NODES][WIDTH]; } Scratch;

// Nodes whose sums are made before their activations. A narrow cell's own are too few to keep the CPU busy.
#define GROUP (NARROW ? 16 : ITEMS)
#define EACH_GROUP(first, end)                                                                              \
  for (long first = part * PART, end; (end = MIN(MIN(NODES, (part + 1) * PART), first + GROUP)) > first; \
       first += GROUP)

INLINE void convolve_node(vec *restrict out, int outputs, const vec *offset, const vec *inputs, const float *weight,
                          Sparse graph, long node) {
  vec sum[2 * HIDDEN], values[WIDTH];
  UNROLL for (int o = 0; o < outputs; o++) sum[o] = offset[o];
  UNROLL for (int basis = 0; basis < BASES; basis++) {
    gather_basis(values, inputs, WIDTH, graph, node, basis);
    EACH_IN_TILE(i, WIDTH, o, outputs) sum[o] += weight[(basis * WIDTH + i) * outputs + o] * values[i];
  }
  UNROLL for (int o = 0; o < outputs; o++) out[o] = sum[o];
}

// out = offset + the weights times the inputs and their diffusions, for a group. The last node pads a short tile.
INLINE void convolve(vec *restrict out, int outputs, const vec *offset, const vec *inputs, const float *weight,
                     Sparse graph, long first, long end) {
  if (NARROW) {
    ROLLED for (long node = first; node < end; node++)
      convolve_node(out + (node - first) * outputs, outputs, offset, inputs, weight, graph, node);
    return;
  }
  vec basis[ITEMS][BASES * WIDTH] CACHE_ALIGNED;
  for (int item = 0; item < ITEMS; item++) {
    gather(basis[item], inputs, WIDTH, graph, MIN(first + item, NODES - 1));
    for (int o = 0; o < outputs; o++) out[item * outputs + o] = offset[o];
  }
  add_map(out, outputs, outputs, basis[0], BASES * WIDTH, BASES * WIDTH, ITEMS, weight, 1, outputs);
}

KERNEL(float *last, Trace *traces, Scratch *scratch, const float *x, const float *offset, const float *gate_weight,
       const float *candidate_weight, const int *start, const int *neighbour, const float *edge_weight) {
  const Sparse graph = {start, neighbour, edge_weight};
  for (long block = 0; block < BLOCKS; block++) {
    Trace *trace = traces + (TRAINING ? block : 0);
    const long row = block * LANES, rows = BATCH - row;
    FOR_EACH(part, PARTS) {
      if (part == 0)
        rows_to_lanes(scratch->offset[0], 1, offset + row * STEPS * 3 * HIDDEN, STEPS * 3 * HIDDEN, rows,
                      STEPS * 3 * HIDDEN);
      for (long node = part * PART; node < MIN(NODES, (part + 1) * PART); node++) {
        const float *window = x + (row * NODES + node) * STEPS * FEATURES;
        if (FEATURES == 1) rows_to_lanes(scratch->x[0][node], NODES, window, NODES * STEPS, rows, STEPS);
        else
          for (int t = 0; t < STEPS; t++)
            rows_to_lanes(scratch->x[t][node], 1, window + t * FEATURES, NODES * STEPS * FEATURES, rows, FEATURES);
        for (int i = 0; i < WIDTH; i++) trace->input[0][node][i] = i < FEATURES ? scratch->x[0][node][i] : (vec)0;
      }
    }
    for (int t = 0; t < STEPS; t++) {
      const int slot = t % SLOTS, next = t + 1 < SLOTS ? t + 1 : 0;
      FOR_EACH(part, PARTS)
        EACH_GROUP(first, end) {
          vec sums[GROUP][2 * HIDDEN] CACHE_ALIGNED;
          convolve(sums[0], 2 * HIDDEN, scratch->offset[t], trace->input[slot][0], gate_weight, graph, first, end);
          for (long node = first; node < end; node++) {
            vec *gates = trace->gates[slot][node];
            prefetch(trace->candidate[slot][node], HIDDEN);
            prefetch(trace->input[next][node], WIDTH);
            BY_FOURS for (int j = 0; j < 2 * HIDDEN; j++) gates[j] = sigmoid(sums[node - first][j]);
            const vec *input = trace->input[slot][node];
            for (int f = 0; f < FEATURES; f++) scratch->reset_input[node][f] = input[f];
            for (int j = 0; j < HIDDEN; j++) H(scratch->reset_input[node])[j] = gates[HIDDEN + j] * H(input)[j];
          }
        }
      FOR_EACH(part, PARTS)
        EACH_GROUP(first, end) {
          vec sums[GROUP][HIDDEN] CACHE_ALIGNED;
          convolve(sums[0], HIDDEN, scratch->offset[t] + 2 * HIDDEN, scratch->reset_input[0], candidate_weight,
                   graph, first, end);
          for (long node = first; node < end; node++) {
            vec *state = t + 1 < STEPS ? H(trace->input[next][node]) : sums[node - first];
            prefetch(trace->gates[next][node], 2 * HIDDEN);
            BY_FOURS for (int j = 0; j < HIDDEN; j++) {
              const vec candidate = trace->candidate[slot][node][j] = hyperbolic_tangent(sums[node - first][j]);
              state[j] = candidate + trace->gates[slot][node][j] * (H(trace->input[slot][node])[j] - candidate);
            }
            if (t + 1 == STEPS)
              lanes_to_rows(last + (row * NODES + node) * HIDDEN, NODES * HIDDEN, state, rows, HIDDEN);
            else for (int f = 0; f < FEATURES; f++) trace->input[next][node][f] = scratch->x[t + 1][node][f];
          }
        }
    }
  }
}
