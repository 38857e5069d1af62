// y = softmax(q k' + bias) v within each set of tokens, for each head. A token's row of qkv holds its q, k and v.
// Set s is the tokens order[starts[s]] up to order[starts[s + 1]]. Each lane holds one query.
#include "vector.h"

#define WIDTH (HEADS * SIZE)
#define KEYS_AT_ONCE 8
#define PART (SIZE % 8 ? 1 : 8)  // of a head's values, summed at once

// One head of q or k. If ROTATED, each number in its first half turns with its partner in the second.
INLINE void turned(float *restrict to, const float *restrict head, const float *restrict turn) {
  if (!ROTATED)
    for (int i = 0; i < SIZE; i++) to[i] = head[i];
  else
    for (int i = 0, j = SIZE / 2; j < SIZE; i++, j++) {
      to[i] = head[i] * turn[i] - head[j] * turn[j];
      to[j] = head[j] * turn[i] + head[i] * turn[j];
    }
}

// Leaves each key's weights in `weights`, and returns their sum.
INLINE vec weigh(vec *weights, const vec *queries, const float *keys, const float *bias, const int *set, long size) {
  vec most = -1e30f, total = 0;
  for (long first = 0; first < size; first += KEYS_AT_ONCE) {
    vec scores[KEYS_AT_ONCE];
    UNROLL for (int key = 0; key < KEYS_AT_ONCE; key++) scores[key] = 0;
    ROLLED for (int i = 0; i < SIZE; i++)
      UNROLL for (int key = 0; key < KEYS_AT_ONCE; key++)
        scores[key] += keys[MIN(first + key, size - 1) * SIZE + i] * queries[i];
    UNROLL for (int key = 0; key < KEYS_AT_ONCE; key++)
      if (first + key < size) {
        const vec score = weights[first + key] = scores[key] + (BIASED ? bias[set[first + key]] : 0.0f);
        most = score > most ? score : most;
      }
  }
  for (long key = 0; key < size; key++) {
    const vec lead = weights[key] - most;
    total += weights[key] = lead < -40.0f ? (vec)0 : exponential(lead);
  }
  return total;
}

KERNEL(float *y, float *scratch, const float *qkv, const int *order, const int *starts, const int *count,
       const float *turns, const float *bias) {
  FOR_EACH(task, *count * HEADS) {
    const long head = task % HEADS * SIZE, size = starts[task / HEADS + 1] - starts[task / HEADS];
    const int *set = order + starts[task / HEADS];
    vec *weights = (vec *)(scratch + worker->index * SCRATCH);
    float *keys = (float *)(weights + size), *values = keys + size * SIZE;
    for (long key = 0; key < size; key++) {
      const float *own = qkv + set[key] * 3 * WIDTH + head;
      turned(keys + key * SIZE, own + WIDTH, turns + set[key] * SIZE);
      for (int i = 0; i < SIZE; i++) values[key * SIZE + i] = own[2 * WIDTH + i];
    }
    for (long first = 0; first < size; first += LANES) {
      float rows[LANES][SIZE];
      vec lanes[SIZE];
      ROLLED for (int lane = 0; lane < LANES; lane++) {
        const long token = set[MIN(first + lane, size - 1)];
        turned(rows[lane], qkv + token * 3 * WIDTH + head, turns + token * SIZE);
      }
      rows_to_lanes(lanes, 1, rows[0], SIZE, LANES, SIZE);
      const vec share = 1.0f / weigh(weights, lanes, keys, bias, set, size);
      ROLLED for (int from = 0; from < SIZE; from += PART) {
        vec sums[PART];
        UNROLL for (int i = 0; i < PART; i++) sums[i] = 0;
        for (long key = 0; key < size; key++)
          UNROLL for (int i = 0; i < PART; i++) sums[i] += values[key * SIZE + from + i] * weights[key];
        UNROLL for (int i = 0; i < PART; i++) lanes[from + i] = sums[i] * share;
      }
      lanes_to_rows(rows[0], SIZE, lanes, LANES, SIZE);
      ROLLED for (int lane = 0; lane < MIN(LANES, size - first); lane++)
        for (int i = 0; i < SIZE; i++) y[set[first + lane] * WIDTH + head + i] = rows[lane][i];
    }
  }
}
