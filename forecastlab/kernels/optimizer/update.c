// One optimizer step for one parameter, in place: Adam if ADAM, else gradient descent with momentum.
#include "vector.h"

typedef struct { float rate, shrink, penalty, beta1, beta2, gain1, gain2, correction2, eps; } Settings;
#define BLOCK 16384

// A moment that decays for long would turn subnormal, which is slow on some CPUs.
INLINE float flushed(float value) { return __builtin_fabsf(value) < 1e-30f ? 0 : value; }

KERNEL(float *restrict weight, float *restrict moments, const float *restrict gradient, const Settings *settings,
       const int *count, const float *clipping) {
  const Settings s = *settings;
  const float gain = *clipping;
  const long size = *count;  // not a constant, so that one compiled kernel serves every parameter
  FOR_EACH(block, CEIL_DIV(size, BLOCK)) {
    _Pragma("clang loop vectorize_width(LANES)")
    for (long i = block * BLOCK; i < MIN(size, (block + 1) * BLOCK); i++) {
      const float g = gain * gradient[i] + s.penalty * weight[i];
      float step = moments[i] = flushed(s.beta1 * moments[i] + s.gain1 * g);
      if (ADAM) {
        const float square = moments[size + i] = flushed(s.beta2 * moments[size + i] + s.gain2 * g * g);
        step /= __builtin_sqrtf(square * s.correction2) + s.eps;
      }
      weight[i] = s.shrink * weight[i] - s.rate * step;
    }
  }
}
