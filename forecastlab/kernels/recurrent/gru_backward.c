// The gradients of the input's and the state's shares of the gates, by backpropagation through time.
// `carried` [2, row, hidden] holds what reaches a state from the step after it: directly, and through the gates.
#include "gru.h"

KERNEL(float *dgiven, float *drecurrent, float *carried, const float *dstates, const float *states,
       const float *recurrent, const float *given, const float *weight) {
  float *direct = carried, *through_gates = carried + ROWS * HIDDEN;
  FOR_EACH(block, BLOCKS) {
    const long top = block * BLOCK, rows = MIN(BLOCK, ROWS - top);
    for (long t = STEPS - 1; t >= 0; t--) {
      for (long row = top, at = top * STEPS + t; row < top + rows; row++, at += STEPS)
        EACH_UNIT(unit) {
          const Gates g = gates_at(given + at * GATES, recurrent + at * GATES, unit);
          const vec before = t > 0 ? LOAD(states + (at - 1) * HIDDEN) : 0;
          const vec later = t < STEPS - 1 ? LOAD(direct + row * HIDDEN) + LOAD(through_gates + row * HIDDEN) : 0;
          const vec dstate = flush_tiny(LOAD(dstates + at * HIDDEN) + later);
          const vec dcandidate = dstate * (1.0f - g.update) * (1.0f - g.candidate * g.candidate);
          const vec dupdate = dstate * (before - g.candidate) * g.update * (1.0f - g.update);
          const vec dreset = dcandidate * LOAD(recurrent + at * GATES + 2 * HIDDEN) * g.reset * (1.0f - g.reset);
          const vec gradients[] = {dreset, dupdate, dcandidate};
          UNROLL for (int gate = 0; gate < 3; gate++) {
            STORE(dgiven + at * GATES + gate * HIDDEN, gradients[gate]);
            STORE(drecurrent + at * GATES + gate * HIDDEN, gate == 2 ? dcandidate * g.reset : gradients[gate]);
          }
          STORE(direct + row * HIDDEN, dstate * g.update);
        }
      if (t > 0)
        block_product((Result){through_gates + top * HIDDEN, HIDDEN},
                      (Matrix){drecurrent + (top * STEPS + t) * GATES, STEPS * GATES, 1}, (Matrix){weight, 1, GATES},
                      rows, HIDDEN, GATES);
    }
  }
}
