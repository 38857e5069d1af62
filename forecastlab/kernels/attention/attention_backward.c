// The gradients of attention's queries, keys and values. The weights are computed again, not stored.
#include "attention.h"

// to[key] = the sum of rows[query] * weights[key, query].
INLINE void sum_over_queries(float *to, const vec *weights, const float *rows) {
  product((Result){to, WIDTH}, (Matrix){(const float *)weights, PADDED, 1}, (Matrix){rows, WIDTH, 1}, KEYS, SIZE,
          QUERIES);
}

KERNEL(float *dq, float *dk, float *dv, float *scratch, const float *dy, const float *q, const float *k, const float *v,
       const float *bias, const float *present) {
  vec *weights = (vec *)(scratch + 2 * worker->index * SCRATCH), *dscores = weights + KEYS * VECTORS;
  FOR_EACH(task, BATCH * HEADS) {
    const long example = task / HEADS, head = task % HEADS;
    const long query = example * QUERIES * WIDTH + head * SIZE, key = example * KEYS * WIDTH + head * SIZE;
    attention_weights(weights, q + query, k + key, bias + head * KEYS * QUERIES, present + example * KEYS);
    pair_products(dscores, v + key, dy + query);
    for (long column = 0; column < VECTORS; column++) {
      vec mean = 0;
      for (long at = column; at < KEYS * VECTORS; at += VECTORS) mean += weights[at] * dscores[at];
      for (long at = column; at < KEYS * VECTORS; at += VECTORS)
        dscores[at] = flush_tiny(weights[at] * (dscores[at] - mean) * SCALE);
    }
    sum_over_keys(dq + query, dscores, k + key);
    sum_over_queries(dk + key, dscores, q + query);
    sum_over_queries(dv + key, weights, dy + query);
  }
}
