// dense_backward.c for a small layer of any sizes.
#include "small_product.h"

typedef struct { int groups, rows, inputs, outputs, relu; } Sizes;

KERNEL(float *dw, float *dbias, float *dz, const float *dy, const float *x, const float *y, const Sizes *sizes) {
  const Sizes s = *sizes;
  for (long group = 0; group < s.groups; group++) {
    for (long column = 0; column < s.outputs; column += LANES) {
      const int count = s.outputs - column;
      vec sum = 0;
      ROLLED for (long row = 0; row < s.rows; row++) {
        const long at = (group * s.rows + row) * s.outputs + column;
        vec gradient = load_first(dy + at, count);
        if (s.relu) store_first(dz + at, count, gradient = load_first(y + at, count) > 0.0f ? gradient : (vec)0);
        sum += gradient;
      }
      store_first(dbias + group * s.outputs + column, count, sum);
    }
    small_product((Result){dw + group * s.inputs * s.outputs, s.outputs, 0, 0},
                  (Matrix){x + group * s.rows * s.inputs, 1, s.inputs},
                  (Matrix){(s.relu ? dz : dy) + group * s.rows * s.outputs, s.outputs, 1}, s.inputs, s.outputs, s.rows);
  }
}
