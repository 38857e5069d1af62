// Adds up the trees of a boosted model, for a batch of cells at a time.
//
// A tree is replayed as it grew: split k moves the cells of one leaf that go right into the new leaf k + 1. That has no
// branches, so the compiler vectorises it across the cells.

enum { CELLS = 256 };  // of a batch, as in forest.py
enum { FEATURE, LEAF, MISSING_GOES_RIGHT, WIDTH };  // a split's columns

// features is [batch, feature, CELLS], and sums [batch, CELLS]. Tree t has sizes[t] splits, and one leaf more.
void trees_run(long batches, const float *features, double *sums, const long *sizes, const int *splits,
               const float *thresholds, const double *leaves, long feature_count, long trees) {
  for (long batch = 0; batch < batches; batch++) {
    for (long tree = 0, first = 0; tree < trees; first += sizes[tree++]) {
      int leaf[CELLS];
      for (int cell = 0; cell < CELLS; cell++) leaf[cell] = 0;
      for (int k = 0; k < sizes[tree]; k++) {
        const int *split = splits + (first + k) * WIDTH, old = split[LEAF];
        const float *x = features + (batch * feature_count + split[FEATURE]) * CELLS, threshold = thresholds[first + k];
        if (split[MISSING_GOES_RIGHT])
          for (int cell = 0; cell < CELLS; cell++)
            leaf[cell] = (leaf[cell] == old) & !(x[cell] <= threshold) ? k + 1 : leaf[cell];
        else
          for (int cell = 0; cell < CELLS; cell++)
            leaf[cell] = (leaf[cell] == old) & (x[cell] > threshold) ? k + 1 : leaf[cell];
      }
      for (int cell = 0; cell < CELLS; cell++) sums[batch * CELLS + cell] += leaves[first + tree + leaf[cell]];
    }
  }
}
