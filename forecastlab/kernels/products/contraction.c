// c[group, row, column] = bias + the sum over terms of a[group, row, term] * b[group, term, column].
// A_ROW(row) and its like give an index's offset in a tensor; tiling.py defines them.
// b is copied a block at a time into a panel, whose rows are vectors. a is read where it lies, a number at a time.
#include "lanes.h"

#define PIECES CEIL_DIV(RUN_LENGTH, PIECE)
#define LAST_PIECE (RUN_LENGTH - (PIECES - 1) * PIECE)
#define COLUMN_BLOCKS (CEIL_DIV(RUNS, BLOCK_RUNS) * PIECES)
#define ROW_BLOCKS CEIL_DIV(ROWS, BLOCK_ROWS)
#define TERM_BLOCKS CEIL_DIV(TERMS, BLOCK_TERMS)
#define VECTORS CEIL_DIV(BLOCK_RUNS * PIECE, LANES)
#define LAST_VECTORS CEIL_DIV((RUNS - (CEIL_DIV(RUNS, BLOCK_RUNS) - 1) * BLOCK_RUNS) * LAST_PIECE, LANES)
#define MOST_ROWS MIN(8, TILE_ROWS(MIN(VECTORS, TILE_VECTORS)))
// Tiles of two nearly equal heights, because a low one would wait for its own sums.
#define TILES(rows) CEIL_DIV(rows, MOST_ROWS)
#define TALL(rows) CEIL_DIV(rows, TILES(rows))
#define LAST_ROWS (ROWS - (ROW_BLOCKS - 1) * BLOCK_ROWS)
#define TALL_HERE (end_row == ROWS ? TALL(LAST_ROWS) : TALL(BLOCK_ROWS))
#define SHARE CEIL_DIV(TERMS, TILES(BLOCK_ROWS))  // of the next block of b, prefetched beside each tile
#define CACHED 65536  // floats that are likely to be in the cache already
#define ZEROED 65536  // floats in one task

typedef vec Line[VECTORS];  // a value for each column of a block
typedef struct { long first_run, runs, start, vectors; int last_piece; } Columns;  // `start` is within a run

INLINE void move(float *restrict to, long to_step, const float *restrict from, long from_step, long count, int add) {
  long at = 0;
  if (to_step == 1 && from_step == 1) {
    for (; at + LANES <= count; at += LANES) *(vec *)(to + at) = *(vec *)(from + at) + (add ? *(vec *)(to + at) : -0.f);
    for (; at + 4 <= count; at += 4) *(quad *)(to + at) = *(quad *)(from + at) + (add ? *(quad *)(to + at) : -0.f);
    if (!add && at > 0 && at < count) *(quad *)(to + count - 4) = *(quad *)(from + count - 4), at = count;
  }
  for (; at < count; at++) to[at * to_step] = from[at * from_step] + (add ? to[at * to_step] : -0.f);
}

// With the length as a constant.
INLINE void move_piece(float *to, long to_step, const float *from, long from_step, int last_piece, int add) {
  if (LAST_PIECE != PIECE && last_piece) move(to, to_step, from, from_step, LAST_PIECE, add);
  else move(to, to_step, from, from_step, PIECE, add);
}

INLINE void copy_runs(Line *panel, const float *b, Columns columns, long first, long terms) {
  long runs[BLOCK_RUNS];
  for (long run = 0; run < columns.runs; run++) runs[run] = B_RUN(columns.first_run + run) + columns.start * B_STEP;
  for (long term = 0; term < terms; term++) {
    const float *from = b + B_TERM(first + term);
    panel[term][columns.vectors - 1] = 0;
    AS_WRITTEN for (long run = 0; run < columns.runs; run++)
      move_piece((float *)panel[term] + run * PIECE, 1, from + runs[run], B_STEP, columns.last_piece, 0);
  }
}

// For a b that is in order along runs of TERM_RUN terms. The last column fills the last vector.
INLINE void copy_transposed(Line *panel, const float *b, Columns columns, long first, long terms) {
  const long count = columns.runs * (columns.last_piece ? LAST_PIECE : PIECE);
  for (long v = 0; v < columns.vectors; v++) {
    const float *from[LANES];
    for (int lane = 0; lane < LANES; lane++) {
      const long column = MIN(v * LANES + lane, count - 1);
      from[lane] = b + B_RUN(columns.first_run + column / PIECE) + (columns.start + column % PIECE) * B_STEP;
    }
    for (long term = 0, length; term < terms; term += length) {
      const long offset = B_TERM(first + term);
      length = MIN(terms - term, TERM_RUN - (first + term) % MAX(TERM_RUN, 1));
      for (long at = 0; at < length && length < LANES; at++)
        UNROLL for (int lane = 0; lane < LANES; lane++) panel[term + at][v][lane] = from[lane][offset + at];
      for (long next = 0; next < length && length >= LANES; next += LANES) {
        const long at = MIN(next, length - LANES);  // the last square overlaps the one before
        vec square[LANES];
        UNROLL for (int i = 0; i < LANES; i++) square[i] = *(const vec *)(from[i] + offset + at);
        transpose(square);
        UNROLL for (int i = 0; i < LANES; i++) panel[term + at + i][v] = square[i];
      }
    }
  }
}

// Of one block of terms. `bias` is null in all but the first, and `biases` is a copy of it if it is in the columns.
typedef struct {
  const float *a;
  const long *a_terms;
  const Line *panel;
  long terms;
  const float *bias;
  const vec *biases;
} Factors;

INLINE void multiply(Line *sums, Factors f, long top, int rows, long left, int vectors) {
  const float *a[MOST_TILE_ROWS];
  UNROLL for (int row = 0; row < rows; row++) a[row] = f.a + A_ROW(top + row);
  Tile sum;
  if (!f.bias) EACH_IN_TILE(row, rows, v, vectors) sum[row][v] = 0;
  else if (BIAS_IN_COLUMNS) EACH_IN_TILE(row, rows, v, vectors) sum[row][v] = f.biases[left + v];
  else EACH_IN_TILE(row, rows, v, vectors) sum[row][v] = f.bias[BIAS_ROW(top + row)];
  ROLLED for (long term = 0; term < f.terms; term++)
    EACH_IN_TILE(row, rows, v, vectors) sum[row][v] += a[row][f.a_terms[term]] * f.panel[term][left + v];
  EACH_IN_TILE(row, rows, v, vectors) sums[row][left + v] = sum[row][v];
}

INLINE void multiply_rows(Line *sums, Factors f, long top, int rows, long vectors) {
  long left = 0;
  ROLLED for (; left + TILE_VECTORS <= vectors && VECTORS >= TILE_VECTORS; left += TILE_VECTORS)
    multiply(sums, f, top, rows, left, TILE_VECTORS);
  // Only the widths that occur are compiled.
  UNROLL for (int rest = 1; rest < TILE_VECTORS; rest++)
    if ((rest == VECTORS % TILE_VECTORS || rest == LAST_VECTORS % TILE_VECTORS) && rest == vectors - left)
      multiply(sums, f, top, rows, left, rest);
}

// Asks for a block's piece of one line of b or c, while the tile before it is multiplied.
INLINE void prefetch_piece(const float *from) {
  UNROLL for (long at = 0; at < PIECE + (PIECES > 1); at += 16) __builtin_prefetch(from + at);
}

// Adds the terms of the blocks `from` to `to`, for one block of rows and columns.
INLINE void contract_block(float *c, const float *a, const float *b, const float *bias, long block, long from,
                           long to) {
  const long first_run = block % COLUMN_BLOCKS / PIECES * BLOCK_RUNS, piece = block % PIECES;
  const long runs = MIN(BLOCK_RUNS, RUNS - first_run), length = piece == PIECES - 1 ? LAST_PIECE : PIECE;
  const Columns columns = {first_run, runs, piece * PIECE, CEIL_DIV(runs * length, LANES), piece == PIECES - 1};
  const long first_row = block / COLUMN_BLOCKS * BLOCK_ROWS, end_row = MIN(ROWS, first_row + BLOCK_ROWS);
  Line panel[MIN(TERMS, BLOCK_TERMS)] CACHE_ALIGNED, sums[MOST_ROWS] CACHE_ALIGNED, biases CACHE_ALIGNED;
  long a_terms[MIN(TERMS, BLOCK_TERMS)], c_runs[BLOCK_RUNS];
  const float *next = b + (columns.last_piece ? B_RUN(first_run + 1) : B_RUN(first_run) + columns.start + PIECE);
  biases[columns.vectors - 1] = 0;
  for (long run = 0; run < runs; run++) {
    c_runs[run] = C_RUN(first_run + run) + columns.start * C_STEP;
    const float *given = bias + BIAS_RUN(first_run + run) + columns.start * BIAS_STEP;
    if (BIAS_IN_COLUMNS) move_piece((float *)biases + run * PIECE, 1, given, BIAS_STEP, columns.last_piece, 0);
  }
  for (long first = from * BLOCK_TERMS; first < to * BLOCK_TERMS && first < TERMS; first += BLOCK_TERMS) {
    const Factors f = {a, a_terms, panel, MIN(BLOCK_TERMS, TERMS - first), BIASED && first == 0 ? bias : 0, biases};
    const int adds = ADDS || first > from * BLOCK_TERMS;
    for (long term = 0; term < f.terms; term++) a_terms[term] = A_TERM(first + term);
    if (TERM_RUN) copy_transposed(panel, b, columns, first, f.terms);
    else copy_runs(panel, b, columns, first, f.terms);
    for (long top = first_row, tiles = TILES(end_row - first_row), rows; tiles > 0; top += rows, tiles--) {
      rows = tiles * TALL_HERE - (end_row - top) >= tiles ? TALL_HERE - 1 : TALL_HERE;
      if (C_STEP == 1 && RESULTS > CACHED && first == 0)
        for (long row = 0; row < rows; row++)
          for (long run = 0; run < runs; run++) prefetch_piece(c + C_ROW(top + row) + c_runs[run]);
      if (B_STEP == 1 && BLOCK_RUNS == 1 && TERM_BLOCKS == 1 && GROUPS * RUNS * RUN_LENGTH * TERMS > CACHED)
        for (long term = (tiles - 1) * SHARE; term < MIN(TERMS, tiles * SHARE); term++)
          prefetch_piece(next + B_TERM(term));
      UNROLL for (int height = 1; height <= MOST_ROWS; height++) {
        const int occurs = height == TALL(BLOCK_ROWS) || height == BLOCK_ROWS / TILES(BLOCK_ROWS) ||
                           height == TALL(LAST_ROWS) || height == LAST_ROWS / TILES(LAST_ROWS);
        if (occurs && height == rows) multiply_rows(sums, f, top, height, columns.vectors);
      }
      ROLLED for (long row = 0; row < rows; row++) {
        float *line = c + C_ROW(top + row);
        AS_WRITTEN for (long run = 0; run < runs; run++) {
          const float *made = (const float *)sums[row] + run * PIECE;
          if (adds) move_piece(line + c_runs[run], C_STEP, made, 1, columns.last_piece, 1);
          else move_piece(line + c_runs[run], C_STEP, made, 1, columns.last_piece, 0);
        }
      }
    }
  }
}

KERNEL(float *c, float *partial, const float *a, const float *b, const float *bias) {
  if (ADDS)
    FOR_EACH(task, CEIL_DIV(RESULTS, ZEROED))
      for (long at = task * ZEROED; at < MIN(RESULTS, (task + 1) * ZEROED); at++) c[at] = 0;
  // Where results overlap, one task takes all blocks of a group.
  const long blocks = ROW_BLOCKS * COLUMN_BLOCKS, in_task = ADDS ? blocks : 1, tasks = blocks / in_task;
  FOR_EACH(task, PARTS * GROUPS * tasks) {
    const long part = task / tasks / GROUPS, group = task / tasks % GROUPS;
    float *results = (PARTS > 1 ? partial + part * RESULTS : c) + C_GROUP(group);
    for (long block = task % tasks; block < task % tasks + in_task; block++)
      contract_block(results, a + A_GROUP(group), b + B_GROUP(group), bias + BIAS_GROUP(group), block,
                     part * TERM_BLOCKS / PARTS, (part + 1) * TERM_BLOCKS / PARTS);
  }
  if (PARTS > 1) FOR_EACH(once, 1) sum_parts(c, partial, PARTS, RESULTS, RESULTS);
}
