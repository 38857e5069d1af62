// Normalises each of ROWS rows in each of GROUPS, then applies the group's scale and, if CENTRED, its shift.
#include "norm.h"

#define BLOCK 64

KERNEL(float *y, const float *x, const float *scale, const float *shift) {
  FOR_EACH(task, CEIL_DIV(GROUPS * ROWS, BLOCK))
    for (long row = task * BLOCK; row < MIN((task + 1) * BLOCK, GROUPS * ROWS); row++) {
      const long group = row / ROWS * WIDTH;
      vec centred[VECTORS];
      const float inverse = centre(centred, x + row * WIDTH);
      for (long v = 0; v < VECTORS; v++)
        STORE(y + row * WIDTH, v,
              centred[v] * inverse * LOAD(scale + group, v) + (CENTRED ? LOAD(shift + group, v) : 0));
    }
}
