// The gradients of a batch norm's input, scale and shift.
#include "batch_norm.h"

KERNEL(float *dx, float *dscale, float *dshift, const float *dy, const float *x, const float *moments,
       const float *scale) {
  FOR_EACH(task, TASKS) {
    const vec mean = load_channels(moments, task), inverse = inverse_deviation(load_channels(moments + CHANNELS, task));
    vec sum = 0, along = 0;
    EACH_VECTOR(const vec gradient = LOAD(dy); sum += gradient; along += gradient * (LOAD(x) - mean));
    sum = channel_sum(sum);
    along = channel_sum(along) * inverse;
    const vec gain = load_channels(scale, task) * inverse, level = sum / COUNT, slope = along * inverse / COUNT;
    EACH_VECTOR(store_lanes(dx + at, 1, filled, (LOAD(dy) - level - (LOAD(x) - mean) * slope) * gain));
    store_channels(dscale, task, along);
    store_channels(dshift, task, sum);
  }
}
