// ARMA(2, 2)(1, 1) around a mean. A lower order has zeros for the rest.

enum { AR_1, AR_2, MA_1, MA_2, SEASONAL_AR, SEASONAL_MA, MEAN };

// The expected deviation from the mean, from pointers to the places of the next deviation and the next error.
#define PAIR(series, lag, first, second) ((first) * (series)[-(lag)-1] + (second) * (series)[-(lag)-2])
#define EXPECTED(c, deviations, errors, period)                                                        \
  (c[SEASONAL_AR] * ((deviations)[-(period)] - PAIR(deviations, period, c[AR_1], c[AR_2])) +            \
   c[SEASONAL_MA] * ((errors)[-(period)] + PAIR(errors, period, c[MA_1], c[MA_2])) +                    \
   PAIR(deviations, 0, c[AR_1], c[AR_2]) + PAIR(errors, 0, c[MA_1], c[MA_2]))
