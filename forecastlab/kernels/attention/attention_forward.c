// y = softmax(q k' SCALE + bias) v, for each head of each example.
#include "attention.h"

KERNEL(float *y, float *scratch, const float *q, const float *k, const float *v, const float *bias,
       const float *present) {
  vec *weights = (vec *)(scratch + worker->index * SCRATCH);
  FOR_EACH(task, BATCH * HEADS) {
    const long example = task / HEADS, head = task % HEADS;
    const long query = example * QUERIES * WIDTH + head * SIZE, key = example * KEYS * WIDTH + head * SIZE;
    attention_weights(weights, q + query, k + key, bias + head * KEYS * QUERIES, present + example * KEYS);
    sum_over_keys(y + query, weights, v + key);
  }
}
