// Runs each series' ARIMA model forward, and forecasts at the origins.
#include "arma.h"

// What the differences leave out of the value at y, from the values before it.
static inline double carried(const double *y, long period, const long *differences) {
  const long plain = differences[0], seasonal = differences[1];
  const double first = plain, second = plain == 2 ? -1 : 0;
  return PAIR(y, 0, first, second) + seasonal * (y[-period] - PAIR(y, period, first, second));
}

// values [series, rows] are read from the rows `first`, which are observed. coefficients are [series, MEAN + 1],
// differences [series, 2], mean [series, origin, step], and scratch [series, 3, period + 2 + rows + horizon] is zeros.
void arima_run(long series, const double *values, const long *first, const long *origins, const double *coefficients,
               const long *differences, double *mean, double *scratch, long rows, long period, long origin_count,
               long horizon) {
  const long room = period + 2 + rows + horizon;
  for (long s = 0; s < series; s++) {
    const double *c = coefficients + s * (MEAN + 1), *given = values + s * rows;
    const long *d = differences + 2 * s, ready = first[s] + d[0] + d[1] * period;  // the first row with a difference
    double *y = scratch + 3 * s * room + period + 2, *deviations = y + room, *errors = deviations + room;
    long known = first[s];
    for (long place = 0; place < origin_count; place++) {
      const long origin = origins[s * origin_count + place];
      if (origin <= first[s]) continue;
      // Rows from the origin on are taken as gaps, and the next origin writes over them.
      for (long t = known; t < origin + horizon; t++) {
        const int observed = t < origin && given[t] == given[t];
        if (t < ready) {
          y[t] = observed ? given[t] : y[t - 1];
          continue;
        }
        const double expected = EXPECTED(c, deviations + t, errors + t, period), base = carried(y + t, period, d) + c[MEAN];
        y[t] = observed ? given[t] : base + expected;
        deviations[t] = y[t] - base, errors[t] = observed ? deviations[t] - expected : 0;
      }
      known = origin;
      for (long step = 0; step < horizon; step++) mean[(s * origin_count + place) * horizon + step] = y[origin + step];
    }
  }
}
