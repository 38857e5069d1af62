// Fits an ARMA model to each differenced series by conditional least squares.
#include "least_squares.h"
#include "arma.h"

struct Problem {
  const double *values;
  long rows, period;
  lanes *deviations, *errors;  // each with period + 2 zeros in front
};

// The first two pairs of parameters are partial autocorrelations: within (-1, 1), the model is stationary and invertible.
INLINE long residuals(const Problem *p, const lanes *parameters, lanes *out) {
  lanes c[PARAMETERS];
  for (int i = 0; i < PARAMETERS; i++) c[i] = parameters[i];
  c[AR_1] *= 1 - c[AR_2], c[MA_1] *= 1 + c[MA_2];
  long count = 0;
  for (long t = 0; t < p->rows; t++) {
    const lanes expected = EXPECTED(c, p->deviations + t, p->errors + t, p->period);
    p->deviations[t] = IS_GAP(p->values[t]) ? expected : p->values[t] - c[MEAN];
    p->errors[t] = p->deviations[t] - expected;
    if (!IS_GAP(p->values[t])) out[count++] = p->errors[t];
  }
  return count;
}

// `lengths` of the values [series, rows] count. parameters, low and high are [series, PARAMETERS].
void arima_fit(long series, const double *values, const long *lengths, double *parameters, const double *low,
               const double *high, double *squares, long rows, long period) {
  const long front = period + 2;
  lanes scratch[rows], deviations[front + rows], errors[front + rows];
  for (long t = 0; t < front; t++) deviations[t] = errors[t] = 0;
  for (long s = 0; s < series; s++) {
    const Problem problem = {values + s * rows, lengths[s], period, deviations + front, errors + front};
    const long at = s * PARAMETERS;
    squares[s] = minimise(&problem, parameters + at, low + at, high + at, scratch);
  }
}
