// y = x w + bias, through a ReLU if RELU, in each of GROUPS. If TRANSPOSED, w is stored [output, input].
#include "product.h"

KERNEL(float *y, const float *x, const float *w, const float *bias) {
  const long tasks = PRODUCT_TASKS(ROWS, OUTPUTS);
  FOR_EACH(task, GROUPS * tasks) {
    const long group = task / tasks;
    product_task((Result){y + group * ROWS * OUTPUTS, OUTPUTS, BIASED ? bias + group * OUTPUTS : 0, RELU},
                 (Matrix){x + group * ROWS * INPUTS, INPUTS, 1},
                 (Matrix){w + group * INPUTS * OUTPUTS, TRANSPOSED ? 1 : OUTPUTS, TRANSPOSED ? INPUTS : 1},
                 ROWS, OUTPUTS, INPUTS, task % tasks);
  }
}
