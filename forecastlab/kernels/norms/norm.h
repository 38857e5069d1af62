// A row's mean and spread. Without CENTRED the mean counts as zero, which gives the RMS norm.
#include "vector.h"

#define VECTORS CEIL_DIV(WIDTH, LANES)
#define WHOLE (WIDTH / LANES)
#define FILLED(v) ((v) < WHOLE ? LANES : WIDTH % LANES)
#define LOAD(row, v) load_lanes((row) + (v) * LANES, 1, FILLED(v))
#define STORE(row, v, value) store_lanes((row) + (v) * LANES, 1, FILLED(v), value)

// Writes the row less its mean, with zeros in the lanes past its end, and returns 1 / its deviation.
INLINE float centre(vec *centred, const float *row) {
  vec sum = 0, squares = 0, inside = 0;
  for (int lane = 0; lane < WIDTH % LANES; lane++) inside[lane] = 1;
  for (long v = 0; v < VECTORS; v++) sum += centred[v] = LOAD(row, v);
  const float mean = CENTRED ? sum_lanes(sum) / WIDTH : 0;
  for (long v = 0; v < VECTORS; v++) {
    centred[v] -= v < WHOLE ? (vec)mean : inside * mean;
    squares += centred[v] * centred[v];
  }
  return 1 / __builtin_sqrtf(sum_lanes(squares) / WIDTH + EPS);
}
