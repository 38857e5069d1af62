// Backpropagation through time. Each tile's forward pass is recomputed, so that its trace is in cache.
#include "lstm.h"

#define WEIGHTS (WIDTH * 4 * HIDDEN)
#define SUMMED_STEPS 16  // the weight gradient is added up this often, while the gates are still in cache

INLINE void back_through_tile(Trace *restrict trace, float *dx, float *dweight, const float *dstates,
                              const float *weight, long tile) {
  vec dh[ITEMS][HIDDEN] CACHE_ALIGNED, dcell[ITEMS][HIDDEN] CACHE_ALIGNED, given[HIDDEN] CACHE_ALIGNED;
  for (int item = 0; item < ITEMS; item++)
    for (int j = 0; j < HIDDEN; j++) dh[item][j] = dcell[item][j] = 0;
  for (int t = STEPS - 1; t >= 0; t--) {
    for (int item = 0; item < ITEMS; item++) {
      const long row = (tile * ITEMS + item) * LANES, kept = t - (STEPS - KEPT);
      if (kept >= 0) {
        rows_to_lanes(given, 1, dstates + (row * KEPT + kept) * HIDDEN, KEPT * HIDDEN, ROWS - row, HIDDEN);
        for (int j = 0; j < HIDDEN; j++) dh[item][j] += given[j];
      }
      for (int j = 0; j < HIDDEN; j++) {  // overwrites each gate with the gradient before its activation
        vec *gate = trace->gates[t][item] + j;
        const vec in = gate[0], forget = gate[HIDDEN], candidate = gate[2 * HIDDEN], out = gate[3 * HIDDEN];
        const vec squashed = trace->squashed[t][item][j];
        const vec dc = flush_tiny(dcell[item][j] + dh[item][j] * out * (1.0f - squashed * squashed));
        gate[0] = dc * candidate * in * (1.0f - in);
        gate[HIDDEN] = dc * trace->cell[t][item][j] * forget * (1.0f - forget);
        gate[2 * HIDDEN] = dc * in * (1.0f - candidate * candidate);
        gate[3 * HIDDEN] = flush_tiny(dh[item][j]) * squashed * out * (1.0f - out);
        dcell[item][j] = dc * forget;
        dh[item][j] = 0;
      }
    }
    add_map(dh[0], HIDDEN, HIDDEN, trace->gates[t][0], 4 * HIDDEN, 4 * HIDDEN, ITEMS, weight + STATE * 4 * HIDDEN,
            4 * HIDDEN, 1);
    if (t % SUMMED_STEPS == 0)
      add_outer(dweight, WIDTH, 4 * HIDDEN, trace->input[t][0], WIDTH, trace->gates[t][0], 4 * HIDDEN,
                MIN(SUMMED_STEPS, STEPS - t) * ITEMS);
  }
  if (!INPUT_GRADIENT) return;
  for (int t = 0; t < STEPS; t++) {  // overwrites each x with its gradient
    for (int item = 0; item < ITEMS; item++)
      for (int f = 0; f < FEATURES; f++) trace->input[t][item][f] = 0;
    add_map(trace->input[t][0], WIDTH, FEATURES, trace->gates[t][0], 4 * HIDDEN, 4 * HIDDEN, ITEMS, weight, 4 * HIDDEN,
            1);
  }
  for (int item = 0; item < ITEMS; item++) {
    const long row = (tile * ITEMS + item) * LANES;
    for (int t = 0; t < STEPS; t++)
      for (int f = 0; f < FEATURES; f++) trace->x[t * FEATURES + f] = trace->input[t][item][f];
    lanes_to_rows(dx + row * STEPS * FEATURES, STEPS * FEATURES, trace->x, ROWS - row, STEPS * FEATURES);
  }
}

KERNEL(float *dx, float *dweight, float *partial, float *scratch, const float *dstates, const float *x,
       const float *weight) {
  FOR_EACH(part, PARTS) {
    Trace *trace = (Trace *)(scratch + worker->index * SCRATCH);
    for (long i = 0; i < WEIGHTS; i++) partial[part * WEIGHTS + i] = 0;
    for (long tile = part * TILES / PARTS; tile < (part + 1) * TILES / PARTS; tile++) {
      run_tile(trace, x, weight, tile);
      back_through_tile(trace, dx, partial + part * WEIGHTS, dstates, weight, tile);
    }
  }
  FOR_EACH(once, 1) sum_parts(dweight, partial, PARTS, WEIGHTS, WEIGHTS);
}
