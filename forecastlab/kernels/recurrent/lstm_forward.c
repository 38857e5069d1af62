// states [row, the last KEPT steps, hidden] from x [row, step, feature].
#include "lstm.h"

KERNEL(float *states, float *scratch, const float *x, const float *weight) {
  FOR_EACH(part, PARTS) {
    Trace *trace = (Trace *)(scratch + worker->index * SCRATCH);
    for (long tile = part * TILES / PARTS; tile < (part + 1) * TILES / PARTS; tile++) {
      run_tile(trace, x, weight, tile);
      for (int item = 0; item < ITEMS; item++) {
        const long row = (tile * ITEMS + item) * LANES;
        for (int kept = 0; kept < KEPT; kept++)
          lanes_to_rows(states + (row * KEPT + kept) * HIDDEN, KEPT * HIDDEN,
                        trace->input[STEPS - KEPT + kept + 1][item] + STATE, ROWS - row, HIDDEN);
      }
    }
  }
}
