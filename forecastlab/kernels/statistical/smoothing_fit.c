// Fits one form of exponential smoothing to each series, by maximum likelihood.
#include "least_squares.h"

// The trend's rate is a share of alpha, and the season's a share of 1 - alpha, so that bounds keep a form stable.
enum { ALPHA, TREND_SHARE, SEASON_SHARE, PHI, LEVEL, TREND };

struct Problem {
  const double *values, *season;
  long rows, period, season_multiplies, relative_errors;
  lanes *states;  // room for a season
};

typedef long whole_lanes __attribute__((ext_vector_type(PARAMETERS + 1), aligned(8)));

INLINE void at_least(lanes *x, double floor) { *x = *x < floor ? (lanes)floor : *x; }

// Moves the powers of two from `product` to `twos`, so that a long product cannot overflow.
INLINE void normalise(lanes *product, lanes *twos) {
  const whole_lanes bits = (whole_lanes)*product;
  *twos += __builtin_convertvector((bits >> 52) - 1023, lanes);
  *product = (lanes)((bits & ((1L << 52) - 1)) | (1023L << 52));
}

// product becomes (product * 2^twos)^(1 / count), from the series of the logarithm and the exponential.
INLINE void take_root(lanes *product, lanes *twos, long count) {
  normalise(product, twos);
  const lanes ratio = (*product - 1) / (*product + 1);
  lanes sum = 0;
  for (int power = 25; power > 0; power -= 2) sum = sum * ratio * ratio + 1.0 / power;
  const lanes small = (2 * ratio * sum + *twos * 0.6931471805599453) / (double)(count * 256);
  *product = 1 + small * (1 + small * (0.5 + small * (1.0 / 6 + small / 24)));
  for (int squaring = 0; squaring < 8; squaring++) *product *= *product;
}

// Relative errors are multiplied by the geometric mean of the forecasts. Their squares then compare with plain ones.
INLINE long residuals(const Problem *p, const lanes *parameters, lanes *out) {
  const lanes alpha = parameters[ALPHA], beta = alpha * parameters[TREND_SHARE], phi = parameters[PHI];
  const lanes gamma = (1 - alpha) * parameters[SEASON_SHARE];
  lanes level = parameters[LEVEL], trend = parameters[TREND], product = 1, twos = 0;
  for (long phase = 0; phase < p->period; phase++) p->states[phase] = p->season[phase];
  long count = 0;
  for (long t = 0, phase = 0; t < p->rows; t++, phase = phase + 1 == p->period ? 0 : phase + 1) {
    trend *= phi, level += trend;
    if (IS_GAP(p->values[t])) continue;
    lanes season = p->states[phase], forecast = p->season_multiplies ? level * season : level + season;
    lanes error = p->values[t] - forecast, of_level = error, of_season = error;
    if (p->season_multiplies) at_least(&season, 0.01), of_level *= 1 / season;
    level += alpha * of_level, trend += beta * of_level;
    if (p->season_multiplies) {
      lanes divisor = level;
      at_least(&divisor, 0.01), of_season /= divisor;
    }
    p->states[phase] += gamma * of_season;
    if (p->relative_errors) {
      at_least(&forecast, 1e-4), error /= forecast, product *= forecast;
      if (count % 16 == 15) normalise(&product, &twos);
    }
    out[count++] = error;
  }
  if (p->relative_errors) {
    take_root(&product, &twos, count);
    for (long t = 0; t < count; t++) out[t] *= product;
  }
  return count;
}

// values [series, rows] start with an observed one, and `lengths` of them count. parameters, low and high are
// [series, PARAMETERS], and season [series, period].
void smoothing_fit(long series, const double *values, const long *lengths, const double *season, double *parameters,
                   const double *low, const double *high, double *squares, long rows, long period,
                   long season_multiplies, long relative_errors) {
  lanes scratch[rows], states[period];
  for (long s = 0; s < series; s++) {
    const Problem problem = {values + s * rows, season + s * period, lengths[s], period, season_multiplies,
                             relative_errors, states};
    const long at = s * PARAMETERS;
    squares[s] = minimise(&problem, parameters + at, low + at, high + at, scratch);
  }
}
