// The product of packed.h, where most of x is zero. Only the rows of w that meet another value are read.
#include "packed.h"

#define VECTORS (PANEL / LANES)

typedef struct { float value; int input; } Term;

INLINE void add_term(vec *sum, Term term, const float *panel) {
  UNROLL for (int v = 0; v < VECTORS; v++) sum[v] += term.value * ((const vec *)(panel + term.input * PANEL))[v];
}

// Each block of rows lists its terms one after another, and ends[row] is where that row's terms end.
KERNEL(float *y, Term *terms, int *ends, const float *x, const float *w, const float *scales, const float *bias,
       const float *residual, const int *count) {
  const long rows = *count, blocks = CEIL_DIV(rows, BLOCK);
  FOR_EACH(block, blocks) {
    Term *own = terms + block * BLOCK * INPUTS;
    int end = 0;
    for (long row = block * BLOCK; row < MIN(rows, (block + 1) * BLOCK); row++) {
      for (int input = 0; input < INPUTS; input++) {
        const float value = x[row * INPUTS + input];
        own[end] = (Term){value, input};  // a zero is overwritten, which is faster than a branch
        end += value != 0.0f;
      }
      ends[row] = end;
    }
  }
  FOR_EACH(task, blocks * PANELS) {
    const long panel = task / blocks, top = task % blocks * BLOCK;
    const Term *own = terms + top * INPUTS;
    const float *weights = w + panel * INPUTS * PANEL;
    for (long row = top, at = 0; row < MIN(rows, top + BLOCK); row++) {
      vec even[VECTORS], odd[VECTORS];  // two sums, so that neither waits for its last addition
      UNROLL for (int v = 0; v < VECTORS; v++) even[v] = odd[v] = 0;
      for (; at + 1 < ends[row]; at += 2) add_term(even, own[at], weights), add_term(odd, own[at + 1], weights);
      if (at < ends[row]) add_term(even, own[at++], weights);
      UNROLL for (int v = 0; v < VECTORS; v++)
        finish(y, scales, bias, residual, row, panel * PANEL + v * LANES, even[v] + odd[v]);
    }
  }
}
