// total = before + the sum of the squares of `count` values.
#include "vector.h"

KERNEL(float *total, const float *before, const float *values, const int *count) {
  vec sum = 0;
  for (long at = 0; at < *count; at += LANES) {
    const vec value = load_lanes(values + at, 1, *count - at);
    sum += value * value;
  }
  *total = *before + sum_lanes(sum);
}
