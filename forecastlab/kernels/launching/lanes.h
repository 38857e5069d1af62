// Linear maps for recurrent cells. Each SIMD lane holds one window, and an item is one vector of LANES windows.
#include "tile.h"

INLINE void add_outputs(vec *out, long out_item, int outputs, const vec *in, long in_item, int inputs, int items,
                        const float *weight, long weight_out, long weight_in) {
  Tile sum;
  EACH_IN_TILE(o, outputs, item, items) sum[o][item] = out[item * out_item + o];
  multiply_tile(sum, outputs, items, inputs, weight, weight_out, weight_in, in, 1, in_item);
  EACH_IN_TILE(o, outputs, item, items) out[item * out_item + o] = sum[o][item];
}

// out[item][o] += weight[o, i] * in[item][i] over i, for at most TILE_VECTORS items.
INLINE void add_map(vec *out, long out_item, int outputs, const vec *in, long in_item, int inputs, int items,
                    const float *weight, long weight_out, long weight_in) {
  const int step = CEIL_DIV(outputs, CEIL_DIV(outputs, TILE_ROWS(items))), whole = outputs - outputs % step;
  for (int o = 0; o < whole; o += step)
    add_outputs(out + o, out_item, step, in, in_item, inputs, items, weight + o * weight_out, weight_out, weight_in);
  if (whole < outputs)
    add_outputs(out + whole, out_item, outputs - whole, in, in_item, inputs, items, weight + whole * weight_out,
                weight_out, weight_in);
}

#define OUTER_ROWS (REGISTERS == 32 ? 5 : 3)
#define OUTER_COLUMNS 4

INLINE void add_outer_tile(float *total, long total_row, int rows, int columns, const vec *a, long a_item,
                           const vec *b, long b_item, long items) {
  vec sum[OUTER_ROWS][OUTER_COLUMNS];
  EACH_IN_TILE(i, rows, j, OUTER_COLUMNS) sum[i][j] = 0;
  ROLLED for (long item = 0; item < items; item++)
    EACH_IN_TILE(j, columns, i, rows) sum[i][j] += a[item * a_item + i] * b[item * b_item + j];
  UNROLL for (int i = 0; i < rows; i++) {
    const quad sums = sum_lanes_of_each(sum[i][0], sum[i][1], sum[i][2], sum[i][3]);
    if (columns == OUTER_COLUMNS) *(quad *)(total + i * total_row) += sums;
    else UNROLL for (int j = 0; j < columns; j++) total[i * total_row + j] += sums[j];
  }
}

INLINE void add_outer_columns(float *total, long total_row, int rows, int columns, const vec *a, long a_item,
                              const vec *b, long b_item, long items) {
  const int whole = rows - rows % OUTER_ROWS;
  for (int i = 0; i < whole; i += OUTER_ROWS)
    add_outer_tile(total + i * total_row, total_row, OUTER_ROWS, columns, a + i, a_item, b, b_item, items);
  if (whole < rows)
    add_outer_tile(total + whole * total_row, total_row, rows - whole, columns, a + whole, a_item, b, b_item, items);
}

// A weight's gradient: total[i][j] += a[item][i] * b[item][j] over items and lanes.
INLINE void add_outer(float *total, int rows, int columns, const vec *a, long a_item, const vec *b, long b_item,
                      long items) {
  const int whole = columns - columns % OUTER_COLUMNS;
  for (int j = 0; j < whole; j += OUTER_COLUMNS)
    add_outer_columns(total + j, columns, rows, OUTER_COLUMNS, a, a_item, b + j, b_item, items);
  if (whole < columns)
    add_outer_columns(total + whole, columns, rows, columns - whole, a, a_item, b + whole, b_item, items);
}

// Adds up the parts' sums in a fixed order.
INLINE void sum_parts(float *restrict total, const float *restrict parts, long count, long stride, long size) {
  for (long i = 0; i < size; i++) total[i] = parts[i];
  for (long part = 1; part < count; part++)
    for (long i = 0; i < size; i++) total[i] += parts[part * stride + i];
}
