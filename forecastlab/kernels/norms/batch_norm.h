// Values are [OUTER, CHANNELS, INNER]. A task is one channel, or if INNER is 1, a channel in each lane.
#include "vector.h"

#define ACROSS (INNER == 1)
#define TASKS (ACROSS ? CEIL_DIV(CHANNELS, LANES) : CHANNELS)
#define COUNT ((float)OUTER * INNER)
#define REST (ACROSS ? CHANNELS % LANES : INNER % LANES)

// Runs the statement for each vector of a task, which is `filled` floats from `at`. `filled` is always a constant.
#define EACH_VECTOR(...)                                                            \
  for (long outer = 0; outer < OUTER; outer++) {                                    \
    const int whole = ACROSS ? task < CHANNELS / LANES : INNER / LANES;             \
    long at = outer * CHANNELS * INNER + task * (ACROSS ? LANES : INNER);           \
    for (int v = 0; v < whole; v++, at += LANES) {                                  \
      const int filled = LANES;                                                     \
      __VA_ARGS__;                                                                  \
    }                                                                               \
    if (REST && !(ACROSS && whole)) {                                               \
      const int filled = REST;                                                      \
      __VA_ARGS__;                                                                  \
    }                                                                               \
  }
#define LOAD(from) load_lanes((from) + at, 1, filled)

// Zero in the lanes from `filled` on.
INLINE vec only(vec value, int filled) {
  UNROLL for (int lane = 0; lane < LANES; lane++) value[lane] = lane < filled ? value[lane] : 0;
  return value;
}

INLINE vec channel_sum(vec sum) { return ACROSS ? sum : (vec)sum_lanes(sum); }

INLINE vec load_channels(const float *from, long task) {
  return ACROSS ? load_lanes(from + task * LANES, 1, CHANNELS - task * LANES) : (vec)from[task];
}

INLINE void store_channels(float *to, long task, vec value) {
  if (ACROSS) store_lanes(to + task * LANES, 1, CHANNELS - task * LANES, value);
  else to[task] = value[0];
}

INLINE vec inverse_deviation(vec variance) {
  UNROLL for (int lane = 0; lane < LANES; lane++) variance[lane] = __builtin_sqrtf(variance[lane] + EPS);
  return 1.0f / variance;
}
