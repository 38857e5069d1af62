// dense_forward.c for a small layer of any sizes.
#include "small_product.h"

typedef struct { int groups, rows, inputs, outputs, relu, biased, transposed; } Sizes;

KERNEL(float *y, const float *x, const float *w, const float *bias, const Sizes *sizes) {
  const Sizes s = *sizes;
  for (long group = 0; group < s.groups; group++)
    small_product((Result){y + group * s.rows * s.outputs, s.outputs, s.biased ? bias + group * s.outputs : 0, s.relu},
                  (Matrix){x + group * s.rows * s.inputs, s.inputs, 1},
                  (Matrix){w + group * s.inputs * s.outputs, s.transposed ? 1 : s.outputs, s.transposed ? s.inputs : 1},
                  s.rows, s.outputs, s.inputs);
}
