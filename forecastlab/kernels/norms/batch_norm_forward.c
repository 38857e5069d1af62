// Normalises each channel by the batch's own mean and variance, which `moments` [2, channel] keeps.
#include "batch_norm.h"

KERNEL(float *y, float *moments, const float *x, const float *scale, const float *shift) {
  FOR_EACH(task, TASKS) {
    vec sum = 0, squares = 0;
    EACH_VECTOR(sum += LOAD(x));
    const vec mean = channel_sum(sum) / COUNT;
    EACH_VECTOR(const vec centred = only(LOAD(x) - mean, filled); squares += centred * centred);
    const vec variance = channel_sum(squares) / COUNT;
    const vec gain = load_channels(scale, task) * inverse_deviation(variance), offset = load_channels(shift, task);
    EACH_VECTOR(store_lanes(y + at, 1, filled, (LOAD(x) - mean) * gain + offset));
    store_channels(moments, task, mean);
    store_channels(moments + CHANNELS, task, variance);
  }
}
