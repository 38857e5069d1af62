// y = residual + (x w) scales + bias, through a ReLU if RELU, for the first `count` rows.
// w is stored [panel, input, PANEL], so that the inner loop reads it in order.
#include "tile.h"

#define PANELS CEIL_DIV(OUTPUTS, PANEL)

// Completes and stores the vector of sums that begins at `column`.
INLINE void finish(float *y, const float *scales, const float *bias, const float *residual, long row, long column,
                   vec sum) {
  const long left = OUTPUTS % PANEL ? OUTPUTS - column : LANES, at = row * OUTPUTS + column;
  sum *= *(const vec *)(scales + column);
  if (BIASED) sum += load_lanes(bias + column, 1, left);
  if (RELU) sum = sum < 0.0f ? (vec)0 : sum;
  if (RESIDUAL) sum += load_lanes(residual + at, 1, left);
  store_lanes(y + at, 1, left, sum);
}
