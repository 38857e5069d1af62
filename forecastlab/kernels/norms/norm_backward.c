// The gradients of a norm's input, scale and shift.
#include "norm.h"

KERNEL(float *dx, float *dscale, float *dshift, const float *dy, const float *x, const float *scale) {
  FOR_EACH(group, GROUPS) {
    vec scales[VECTORS], shifts[VECTORS];
    for (long v = 0; v < VECTORS; v++) scales[v] = shifts[v] = 0;
    for (long row = group * ROWS; row < (group + 1) * ROWS; row++) {
      vec unit[VECTORS], dunit[VECTORS], sum = 0, along = 0;
      const float inverse = centre(unit, x + row * WIDTH);
      for (long v = 0; v < VECTORS; v++) {
        const vec gradient = LOAD(dy + row * WIDTH, v);
        unit[v] *= inverse;
        scales[v] += gradient * unit[v];
        shifts[v] += gradient;
        sum += dunit[v] = gradient * LOAD(scale + group * WIDTH, v);
        along += dunit[v] * unit[v];
      }
      const float mean = CENTRED ? sum_lanes(sum) / WIDTH : 0, slope = sum_lanes(along) / WIDTH;
      for (long v = 0; v < VECTORS; v++) STORE(dx + row * WIDTH, v, (dunit[v] - mean - unit[v] * slope) * inverse);
    }
    for (long v = 0; v < VECTORS; v++) {
      STORE(dscale + group * WIDTH, v, scales[v]);
      STORE(dshift + group * WIDTH, v, shifts[v]);
    }
  }
}
