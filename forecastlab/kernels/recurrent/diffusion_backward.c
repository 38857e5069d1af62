// Backpropagation through time. The gradients before the activations are diffused over the transposed graph;
// that one gather serves both the state's gradient and the weights'.
#include "diffusion.h"

#define GATE_WEIGHTS (WIDTH * BASES * 2 * HIDDEN)
#define WEIGHTS (WIDTH * BASES * 3 * HIDDEN)

typedef struct {
  vec dh[NODES][HIDDEN], dgates[NODES][2 * HIDDEN], dcandidate[NODES][HIDDEN];
  vec doffset[PARTS][3 * HIDDEN];
  float dweight[PARTS][WEIGHTS];
} Scratch;

// The backward pass of `convolve` for up to CHUNK nodes: adds to dweight and doffset, and writes dstate.
// It also prefetches these nodes' rows of `soon` and `later`, which the next step reads.
INLINE void unconvolve(vec *restrict dstate, float *dweight, vec *doffset, const vec *dsums, int outputs,
                       const vec *inputs, const float *weight, Sparse graph, long first, long nodes,
                       const vec *soon, int soon_size, const vec *later, int later_size) {
  const long stride = BASES * outputs + 2;  // padded, or the nodes' columns would compete for a few cache sets
  vec spread[CHUNK * (BASES * 2 * HIDDEN + 2)] CACHE_ALIGNED;  // [node][basis][output]
  for (long i = 0; NARROW && i < nodes; i++) {
    prefetch(soon + i * soon_size, soon_size);
    prefetch(later + i * later_size, later_size);
    vec values[2 * HIDDEN], sum[HIDDEN];
    UNROLL for (int j = 0; j < HIDDEN; j++) sum[j] = 0;
    UNROLL for (int basis = 0; basis < BASES; basis++) {
      gather_basis(values, dsums, outputs, graph, first + i, basis);
      UNROLL for (int o = 0; o < outputs; o++) spread[i * stride + basis * outputs + o] = values[o];
      EACH_IN_TILE(o, outputs, j, HIDDEN) sum[j] += weight[((FEATURES + j) * BASES + basis) * outputs + o] * values[o];
    }
    UNROLL for (int j = 0; j < HIDDEN; j++) dstate[i * HIDDEN + j] = sum[j];
  }
  for (long tile = 0; !NARROW && tile < nodes; tile += ITEMS) {
    for (long i = tile; i < tile + ITEMS; i++) {
      gather(spread + i * stride, dsums, outputs, graph, MIN(first + i, NODES - 1));
      prefetch(soon + i * soon_size, soon_size);
      prefetch(later + i * later_size, later_size);
      for (int j = 0; j < HIDDEN; j++) dstate[i * HIDDEN + j] = 0;
    }
    add_map(dstate + tile * HIDDEN, HIDDEN, HIDDEN, spread + tile * stride, stride, BASES * outputs, ITEMS,
            weight + FEATURES * BASES * outputs, BASES * outputs, 1);
  }
  vec sums[2 * HIDDEN];
  for (int o = 0; o < outputs; o++) sums[o] = doffset[o];
  for (long i = 0; i < nodes; i++)
    for (int o = 0; o < outputs; o++) sums[o] += spread[i * stride + o];
  for (int o = 0; o < outputs; o++) doffset[o] = sums[o];
  add_outer(dweight, WIDTH, BASES * outputs, inputs, WIDTH, spread, stride, nodes);
}

// Starts step t's backward pass with the candidate's gradient. dh must be complete.
INLINE void enter_step(Scratch *scratch, const Trace *trace, int t, long node) {
  for (int j = 0; j < HIDDEN; j++) {
    const vec candidate = trace->candidate[t][node][j], dh = scratch->dh[node][j] = flush_tiny(scratch->dh[node][j]);
    scratch->dcandidate[node][j] = dh * (1.0f - trace->gates[t][node][j]) * (1.0f - candidate * candidate);
  }
}

INLINE void back_through_candidate(Scratch *scratch, const Trace *trace, const float *weight, Sparse graph, int t,
                                   long part, long first, long nodes) {
  vec inputs[CHUNK][WIDTH] CACHE_ALIGNED, dreset_h[CHUNK][HIDDEN] CACHE_ALIGNED;
  for (long i = 0, node = first; i < nodes; i++, node++) {
    for (int f = 0; f < FEATURES; f++) inputs[i][f] = trace->input[t][node][f];
    for (int j = 0; j < HIDDEN; j++) H(inputs[i])[j] = trace->gates[t][node][HIDDEN + j] * H(trace->input[t][node])[j];
  }
  unconvolve(dreset_h[0], scratch->dweight[part] + GATE_WEIGHTS, scratch->doffset[part] + 2 * HIDDEN,
             scratch->dcandidate[0], HIDDEN, inputs[0], weight, graph, first, nodes,
             trace->gates[MAX(t - 1, 0)][first], 2 * HIDDEN, 0, 0);
  for (long i = 0, node = first; i < nodes; i++, node++)
    for (int j = 0; j < HIDDEN; j++) {
      const vec update = trace->gates[t][node][j], reset = trace->gates[t][node][HIDDEN + j];
      const vec h = H(trace->input[t][node])[j], dh = scratch->dh[node][j];
      scratch->dgates[node][j] = dh * (h - trace->candidate[t][node][j]) * update * (1.0f - update);
      scratch->dgates[node][HIDDEN + j] = dreset_h[i][j] * h * reset * (1.0f - reset);
      scratch->dh[node][j] = dh * update + dreset_h[i][j] * reset;
    }
}

INLINE void back_through_gates(Scratch *scratch, const Trace *trace, const float *weight, Sparse graph, int t,
                               long part, long first, long nodes) {
  vec dh[CHUNK][HIDDEN] CACHE_ALIGNED;
  unconvolve(dh[0], scratch->dweight[part], scratch->doffset[part], scratch->dgates[0], 2 * HIDDEN,
             trace->input[t][first], weight, graph, first, nodes, trace->candidate[MAX(t - 1, 0)][first], HIDDEN,
             trace->input[MAX(t - 1, 0)][first], WIDTH);
  for (long i = 0, node = first; t > 0 && i < nodes; i++, node++) {
    for (int j = 0; j < HIDDEN; j++) scratch->dh[node][j] += dh[i][j];
    enter_step(scratch, trace, t - 1, node);
  }
}

#define EACH_CHUNK(first, nodes)                                                                               \
  for (long first = part * PART, end = MIN(NODES, first + PART), nodes; (nodes = MIN(CHUNK, end - first)) > 0; \
       first += CHUNK)

KERNEL(float *doffset, float *dgate_weight, float *dcandidate_weight, Scratch *scratch, const float *dlast,
       const Trace *traces, const float *gate_weight, const float *candidate_weight, const int *start,
       const int *neighbour, const float *edge_weight) {
  const Sparse graph = {start, neighbour, edge_weight};
  for (long block = 0; block < BLOCKS; block++) {
    const Trace *trace = traces + block;
    const long row = block * LANES, rows = BATCH - row;
    FOR_EACH(part, PARTS) {
      if (block == 0) for (long i = 0; i < WEIGHTS; i++) scratch->dweight[part][i] = 0;
      for (long node = part * PART; node < MIN(NODES, (part + 1) * PART); node++) {
        rows_to_lanes(scratch->dh[node], 1, dlast + (row * NODES + node) * HIDDEN, NODES * HIDDEN, rows, HIDDEN);
        enter_step(scratch, trace, STEPS - 1, node);
      }
    }
    for (int t = STEPS - 1; t >= 0; t--) {
      FOR_EACH(part, PARTS) {
        for (int o = 0; o < 3 * HIDDEN; o++) scratch->doffset[part][o] = 0;
        EACH_CHUNK(first, nodes) back_through_candidate(scratch, trace, candidate_weight, graph, t, part, first, nodes);
      }
      FOR_EACH(part, PARTS)
        EACH_CHUNK(first, nodes) back_through_gates(scratch, trace, gate_weight, graph, t, part, first, nodes);
      FOR_EACH(once, 1) {
        vec total[3 * HIDDEN] CACHE_ALIGNED;
        sum_parts((float *)total, (float *)scratch->doffset, PARTS, 3 * HIDDEN * LANES, 3 * HIDDEN * LANES);
        lanes_to_rows(doffset + (row * STEPS + t) * 3 * HIDDEN, STEPS * 3 * HIDDEN, total, rows, 3 * HIDDEN);
      }
    }
  }
  FOR_EACH(which, 2) {
    if (which == 0) sum_parts(dgate_weight, scratch->dweight[0], PARTS, WEIGHTS, GATE_WEIGHTS);
    else sum_parts(dcandidate_weight, scratch->dweight[0] + GATE_WEIGHTS, PARTS, WEIGHTS, WEIGHTS - GATE_WEIGHTS);
  }
}
