// Runs each series' forms of exponential smoothing forward, and adds up their weighted forecasts at the origins.

enum { WEIGHT, ALPHA, BETA, GAMMA, PHI, MULTIPLIES, LEVEL, TREND, SEASON };  // a form's columns

static inline double at_least(double value, double floor) { return value < floor ? floor : value; }

// forms [series, count, SEASON + period] hold the states before the rows `first`, which may be negative, and are left
// with those at each series' last origin. origins [series, origin_count] ascend. mean is [series, origin, step].
// A gap, or a row outside values [series, rows], leaves the state on its course.
void smoothing_run(long series, const double *values, const long *first, const long *origins, double *forms,
                   double *mean, long rows, long count, long period, long origin_count, long horizon) {
  for (long index = 0; index < series * count; index++) {
    double *form = forms + index * (SEASON + period);
    if (form[WEIGHT] == 0) continue;
    const long s = index / count, multiplies = form[MULTIPLIES] > 0;
    double level = form[LEVEL], trend = form[TREND], season[period];
    for (long phase = 0; phase < period; phase++) season[phase] = form[SEASON + phase];
    long t = first[s], phase = 0;
    for (long place = 0; place < origin_count; place++) {
      for (; t < origins[s * origin_count + place]; t++, phase = phase + 1 == period ? 0 : phase + 1) {
        trend *= form[PHI], level += trend;
        if (t < 0 || t >= rows || values[s * rows + t] != values[s * rows + t]) continue;
        const double error = values[s * rows + t] - (multiplies ? level * season[phase] : level + season[phase]);
        // Newer data may reach zero, which a multiplicative form never saw.
        const double of_level = multiplies ? error / at_least(season[phase], 0.01) : error;
        level += form[ALPHA] * of_level, trend += form[BETA] * of_level;
        season[phase] += form[GAMMA] * (multiplies ? error / at_least(level, 0.01) : error);
      }
      double *out = mean + (s * origin_count + place) * horizon, base = level, rise = trend;
      for (long step = 0, ahead = phase; step < horizon; step++, ahead = ahead + 1 == period ? 0 : ahead + 1) {
        rise *= form[PHI], base += rise;
        out[step] += form[WEIGHT] * (multiplies ? base * season[ahead] : base + season[ahead]);
      }
    }
    form[LEVEL] = level, form[TREND] = trend;
    for (long step = 0; step < period; step++) form[SEASON + step] = season[(phase + step) % period];
  }
}
