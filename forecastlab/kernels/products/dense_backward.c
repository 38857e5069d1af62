// The gradients of a dense layer's weights and bias. With a ReLU, also dz: the gradient before it.
#include "product.h"

KERNEL(float *dw, float *dbias, float *dz, const float *dy, const float *x, const float *y) {
  const long panels = CEIL_DIV(OUTPUTS, PANEL), tasks = PRODUCT_TASKS(INPUTS, OUTPUTS);
  FOR_EACH(task, GROUPS * panels) {
    const long group = task / panels, left = task % panels * PANEL;
    vec sum[TILE_VECTORS];
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) sum[v] = 0;
    for (long row = 0; row < ROWS; row++)
      UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        const long column = left + v * LANES, at = (group * ROWS + row) * OUTPUTS + column;
        if (column >= OUTPUTS) continue;
        const int count = column + LANES <= OUTPUTS ? LANES : OUTPUTS % LANES;
        vec gradient = load_lanes(dy + at, 1, count);
        if (RELU) store_lanes(dz + at, 1, count, gradient = load_lanes(y + at, 1, count) > 0.0f ? gradient : (vec)0);
        sum[v] += gradient;
      }
    UNROLL for (int v = 0; v < TILE_VECTORS; v++)
      store_lanes(dbias + group * OUTPUTS + left + v * LANES, 1, OUTPUTS - left - v * LANES, sum[v]);
  }
  FOR_EACH(task, GROUPS * tasks) {
    const long group = task / tasks;
    product_task((Result){dw + group * INPUTS * OUTPUTS, OUTPUTS, 0, 0},
                 (Matrix){x + group * ROWS * INPUTS, 1, INPUTS},
                 (Matrix){(RELU ? dz : dy) + group * ROWS * OUTPUTS, OUTPUTS, 1}, INPUTS, OUTPUTS, ROWS, task % tasks);
  }
}
