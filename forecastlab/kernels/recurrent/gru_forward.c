// states [row, step, hidden] from the input's share of the gates, `given` [row, step, 3 hidden].
// `recurrent` keeps the state's share for the backward pass.
#include "gru.h"

KERNEL(float *states, float *recurrent, const float *given, const float *weight, const float *bias) {
  FOR_EACH(block, BLOCKS) {
    const long top = block * BLOCK, rows = MIN(BLOCK, ROWS - top);
    for (long row = top; row < top + rows; row++)
      for (long gate = 0; gate < GATES; gate++) recurrent[row * STEPS * GATES + gate] = bias[gate];
    for (long t = 0; t < STEPS; t++) {
      const long first = top * STEPS + t;
      if (t > 0)
        block_product((Result){recurrent + first * GATES, STEPS * GATES, bias},
                      (Matrix){states + (first - 1) * HIDDEN, STEPS * HIDDEN, 1}, (Matrix){weight, GATES, 1}, rows,
                      GATES, HIDDEN);
      for (long at = first; at < (top + rows) * STEPS; at += STEPS)
        EACH_UNIT(unit) {
          const Gates g = gates_at(given + at * GATES, recurrent + at * GATES, unit);
          const vec before = t > 0 ? LOAD(states + (at - 1) * HIDDEN) : 0;
          STORE(states + at * HIDDEN, g.candidate + g.update * (before - g.candidate));
        }
    }
  }
}
