// One head's attention weights, laid out [key, query] so that a softmax over keys runs in every lane at once.
#include "product.h"

#define WIDTH (HEADS * SIZE)
#define VECTORS CEIL_DIV(QUERIES, LANES)
#define PADDED (VECTORS * LANES)
#define MASKED_SCORE -1e30f

// to[key, query] = the product of that key's and that query's rows.
INLINE void pair_products(vec *to, const float *keys, const float *queries) {
  for (long key = 0; key < KEYS; key++) to[key * VECTORS + VECTORS - 1] = 0;  // the lanes past the last query
  product((Result){(float *)to, PADDED}, (Matrix){keys, WIDTH, 1}, (Matrix){queries, 1, WIDTH}, KEYS, QUERIES, SIZE);
}

// to[query] = the sum of rows[key] * weights[key, query].
INLINE void sum_over_keys(float *to, const vec *weights, const float *rows) {
  product((Result){to, WIDTH}, (Matrix){(const float *)weights, 1, PADDED}, (Matrix){rows, WIDTH, 1}, QUERIES, SIZE,
          KEYS);
}

INLINE void attention_weights(vec *weights, const float *q, const float *k, const float *bias, const float *present) {
  pair_products(weights, k, q);
  vec lanes, most[VECTORS], total[VECTORS];
  UNROLL for (int lane = 0; lane < LANES; lane++) lanes[lane] = lane;
  for (long v = 0; v < VECTORS; v++) most[v] = 4 * MASKED_SCORE, total[v] = 0;
  for (long key = 0; key < KEYS; key++)
    for (long v = 0; v < VECTORS; v++) {
      vec score = weights[key * VECTORS + v] * SCALE;
      if (BIASED)
        score +=
            load_lanes(bias + key * QUERIES + v * LANES, 1, v + 1 < VECTORS ? LANES : QUERIES - (VECTORS - 1) * LANES);
      if (MASKED) score += (1 - present[key]) * MASKED_SCORE;
      if (CAUSAL)
        score += lanes + (float)(v * LANES + KEYS - QUERIES) < (float)key ? (vec)(2 * MASKED_SCORE) : (vec)0;
      weights[key * VECTORS + v] = score;
      most[v] = score > most[v] ? score : most[v];
    }
  for (long key = 0; key < KEYS; key++)
    for (long v = 0; v < VECTORS; v++) {
      vec lead = weights[key * VECTORS + v] - most[v];
      total[v] += weights[key * VECTORS + v] = lead < -40.0f ? (vec)0 : exponential(lead);
    }
  for (long v = 0; v < VECTORS; v++) total[v] = 1.0f / total[v];
  for (long key = 0; key < KEYS; key++)
    for (long v = 0; v < VECTORS; v++) weights[key * VECTORS + v] *= total[v];
}
