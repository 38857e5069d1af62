// Levenberg-Marquardt with bounds, for one series' few parameters. One pass over the series gives the residuals and their
// derivatives: lane 0 of each vector holds the parameters as they are, and lane i + 1 has parameter i moved a little.

#define PARAMETERS 7
#define INLINE static inline __attribute__((always_inline))
#define IS_GAP(value) ((value) != (value))

typedef double lanes __attribute__((ext_vector_type(PARAMETERS + 1), aligned(8)));

// The including file defines both. `residuals` writes one for each observed value, and returns their number.
typedef struct Problem Problem;
INLINE long residuals(const Problem *problem, const lanes *parameters, lanes *out);

#define NUDGE 1e-6
#define MOST_PASSES 25
#define ENOUGH_GAIN 1e-4  // of the sum of squares

// products[0][0] is the sum of squares, products[0][1..] the gradient, and the rest the Gauss-Newton matrix.
INLINE void evaluate(const Problem *problem, const double *at, lanes *scratch, lanes *products) {
  lanes parameters[PARAMETERS], sums[PARAMETERS + 1], first = 1, scale = 1 / NUDGE;
  first[0] = 0, scale[0] = 1;
  for (int i = 0; i < PARAMETERS; i++) parameters[i] = at[i], parameters[i][i + 1] += NUDGE;
  const long count = residuals(problem, parameters, scratch);
  for (int i = 0; i <= PARAMETERS; i++) sums[i] = 0;
  for (long t = 0; t < count; t++) {
    const lanes row = (scratch[t] - first * scratch[t][0]) * scale;
    _Pragma("clang loop unroll(full)") for (int i = 0; i <= PARAMETERS; i++) sums[i] += row * row[i];
  }
  for (int i = 0; i <= PARAMETERS; i++) products[i] = sums[i];
}

// The damped step, by Gaussian elimination. A parameter that presses against its bound stays there.
INLINE void step_from(const double *at, const double *low, const double *high, const lanes *products, double damping,
                      double *to) {
  lanes rows[PARAMETERS + 1];  // each is one equation: lane 0 its right side, the others its coefficients
  int moves[PARAMETERS];
  for (int i = 0; i < PARAMETERS; i++) {
    const double slope = products[0][i + 1];
    moves[i] = low[i] < high[i] && !(at[i] <= low[i] && slope > 0) && !(at[i] >= high[i] && slope < 0);
    rows[i] = products[i + 1];
    rows[i][i + 1] = rows[i][i + 1] * (1 + damping) + 1e-6 * products[0][0] + 1e-300;
  }
  for (int i = 0; i < PARAMETERS; i++) {
    if (!moves[i]) continue;
    rows[i] /= rows[i][i + 1];
    for (int other = 0; other < PARAMETERS; other++)
      if (other != i) rows[other] -= rows[i] * rows[other][i + 1];
  }
  for (int i = 0; i < PARAMETERS; i++) {
    const double value = moves[i] ? at[i] - rows[i][0] : at[i];
    to[i] = value < low[i] ? low[i] : value > high[i] ? high[i] : value;
  }
}

// Improves `at` in place, and returns the sum of squares there. Equal bounds fix a parameter.
INLINE double minimise(const Problem *problem, double *at, const double *low, const double *high, lanes *scratch) {
  lanes products[2][PARAMETERS + 1];
  double tried[PARAMETERS], damping = 0.01, least = __builtin_inf();
  int best = 0;
  for (int i = 0; i < PARAMETERS; i++) tried[i] = at[i];
  for (int pass = 0; pass < MOST_PASSES && damping < 1e4; pass++) {
    evaluate(problem, tried, scratch, products[1 - best]);
    const double squares = products[1 - best][0][0], gain = 1 - squares / least;
    if (squares < least) {
      for (int i = 0; i < PARAMETERS; i++) at[i] = tried[i];
      best = 1 - best, least = squares, damping /= 4;
      if (gain < ENOUGH_GAIN && damping < 1) break;
    } else if (!pass || gain > -1e-9) {
      break;
    } else {
      damping = damping < 0.01 ? 0.1 : damping * 10;
    }
    step_from(at, low, high, products[best], damping, tried);
  }
  return least;
}
