// y [row, width] from x [row, channel, input]. The softmax over channels is online, so no channel's output is stored.
// `softmax` [2, row] keeps each row's highest score, and 1 / the sum of its weights, for the backward pass.
#include "gates.h"

KERNEL(float *y, float *softmax, float *scratch, const float *x, const Weights *weights, const float *scorer,
       const unsigned *key) {
  FOR_EACH(tile, TILES) {
    Trace *t = (Trace *)(scratch + worker->index * SCRATCH);
    const long top = tile * ITEMS * LANES;
    vec highest[ITEMS], total[ITEMS];
    for (long channel = 0; channel < CHANNELS; channel++) {
      run_gate(t, x, weights + channel, scorer, *key, channel, top);
      if (!MIXED) continue;
      for (int item = 0; item < ITEMS; item++) {
        const vec score = t->score[item], raised = channel ? MAX(highest[item], score) : score;
        const vec weight = exponential(score - raised), fading = channel ? exponential(highest[item] - raised) : (vec)0;
        for (int j = 0; j < WIDTH; j++)
          t->mix[item][j] = (channel ? t->mix[item][j] * fading : (vec)0) + weight * t->output[item][j];
        total[item] = (channel ? total[item] * fading : (vec)0) + weight;
        highest[item] = raised;
      }
    }
    if (MIXED)
      for (long item = 0, row = top; item < ITEMS; item++, row += LANES) {
        const vec inverse = 1.0f / total[item];
        for (int j = 0; j < WIDTH; j++) t->mix[item][j] *= inverse;
        store_lanes(softmax + row, 1, ROWS - row, highest[item]);
        store_lanes(softmax + ROWS + row, 1, ROWS - row, inverse);
      }
    store_units(y, MIXED ? t->mix : t->output, top);
  }
}
