// An LSTM over a tile of windows. A step's input is [x, 1, h], so the bias is one more row of the weights.
#include "lanes.h"

#define WIDTH (FEATURES + 1 + HIDDEN)
#define STATE (FEATURES + 1)  // where h starts in an input
#define ITEMS MIN(TILE_VECTORS, CEIL_DIV(ROWS, LANES))
#define TILES CEIL_DIV(ROWS, ITEMS * LANES)

typedef struct {
  vec input[STEPS + 1][ITEMS][WIDTH];
  vec cell[STEPS + 1][ITEMS][HIDDEN];
  vec gates[STEPS][ITEMS][4 * HIDDEN];  // input, forget, candidate, output
  vec squashed[STEPS][ITEMS][HIDDEN];   // tanh of the new cell
  vec x[STEPS * FEATURES];              // one item's windows, or their gradient
} Trace;

INLINE void run_tile(Trace *restrict trace, const float *x, const float *weight, long tile) {
  for (int item = 0; item < ITEMS; item++) {
    const long row = (tile * ITEMS + item) * LANES;
    rows_to_lanes(trace->x, 1, x + row * STEPS * FEATURES, STEPS * FEATURES, ROWS - row, STEPS * FEATURES);
    for (int t = 0; t < STEPS; t++) {
      for (int f = 0; f < FEATURES; f++) trace->input[t][item][f] = trace->x[t * FEATURES + f];
      trace->input[t][item][FEATURES] = 1;
    }
    for (int j = 0; j < HIDDEN; j++) trace->input[0][item][STATE + j] = trace->cell[0][item][j] = 0;
  }
  for (int t = 0; t < STEPS; t++) {
    for (int item = 0; item < ITEMS; item++)
      for (int j = 0; j < 4 * HIDDEN; j++) trace->gates[t][item][j] = 0;
    add_map(trace->gates[t][0], 4 * HIDDEN, 4 * HIDDEN, trace->input[t][0], WIDTH, WIDTH, ITEMS, weight, 1, 4 * HIDDEN);
    for (int item = 0; item < ITEMS; item++) {
      vec *gates = trace->gates[t][item];
      for (int j = 0; j < 2 * HIDDEN; j++) gates[j] = sigmoid(gates[j]);
      for (int j = 2 * HIDDEN; j < 3 * HIDDEN; j++) gates[j] = hyperbolic_tangent(gates[j]);
      for (int j = 3 * HIDDEN; j < 4 * HIDDEN; j++) gates[j] = sigmoid(gates[j]);
    }
    for (int item = 0; item < ITEMS; item++)
      for (int j = 0; j < HIDDEN; j++) {
        const vec *gate = trace->gates[t][item] + j;
        const vec cell = gate[HIDDEN] * trace->cell[t][item][j] + gate[0] * gate[2 * HIDDEN];
        trace->cell[t + 1][item][j] = cell;
        trace->squashed[t][item][j] = hyperbolic_tangent(cell);
        trace->input[t + 1][item][STATE + j] = gate[3 * HIDDEN] * trace->squashed[t][item][j];
      }
  }
}
