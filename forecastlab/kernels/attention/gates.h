// One channel's gated residual over a tile of rows, a row in each lane. nn/gates.py has the formula.
#include "lanes.h"

#define PROJECTED (INPUTS != WIDTH)
#define MIXED (CHANNELS > 1)
#define ITEMS MIN(TILE_VECTORS, CEIL_DIV(ROWS, LANES))
#define TILES CEIL_DIV(ROWS, ITEMS * LANES)
#define EACH_UNIT(item, j) for (int item = 0; item < ITEMS; item++) for (int j = 0; j < WIDTH; j++)

typedef unsigned uvec __attribute__((ext_vector_type(LANES)));

typedef struct {  // a map's last row is its bias
  float hidden[INPUTS + 1][WIDTH], value[WIDTH + 1][WIDTH], gate[WIDTH + 1][WIDTH], scale[WIDTH], shift[WIDTH];
  float skip[PROJECTED ? INPUTS + 1 : 0][WIDTH];
} Weights;

typedef vec Units[ITEMS][WIDTH + 1];  // as a linear map's input, the last unit is 1 and multiplies the bias

typedef struct {
  vec x[ITEMS][INPUTS + 1], inverse_deviation[ITEMS], score[ITEMS];
  Units hidden, activated, slope, value, gate, normal, output;
  Units mix, dmix;  // the channels' weighted sum, and its gradient
} Trace;

// Compiled once, however often it is called.
#define SHARED static __attribute__((noinline, min_vector_width(512)))

SHARED void map_units(Units out, const Units in, const float *weight) {
  EACH_UNIT(item, j) out[item][j] = weight[WIDTH * WIDTH + j];
  add_map(out[0], WIDTH + 1, WIDTH, in[0], WIDTH + 1, WIDTH, ITEMS, weight, 1, WIDTH);
}

INLINE void map_inputs(Units out, const Trace *trace, const float *weight) {
  if (!PROJECTED) return map_units(out, (const void *)trace->x, weight);
  EACH_UNIT(item, j) {
    vec sum = 0;
    for (int i = 0; i <= INPUTS; i++) sum += trace->x[item][i] * weight[i * WIDTH + j];
    out[item][j] = sum;
  }
}

SHARED void load_units(Units to, const float *from, long top) {
  for (long item = 0, row = top; item < ITEMS; item++, row += LANES)
    rows_to_lanes(to[item], 1, from + row * WIDTH, WIDTH, ROWS - row, WIDTH);
}

SHARED void store_units(float *to, const Units from, long top) {
  for (long item = 0, row = top; item < ITEMS; item++, row += LANES)
    lanes_to_rows(to + row * WIDTH, WIDTH, from[item], ROWS - row, WIDTH);
}

// The mask of nn/layers.py's Dropout.
INLINE vec dropout_factor(uvec index, unsigned key) {
  if (!DROPPED_BELOW) return 1;
  uvec bits = index * 0x9E3779B1u + key;
  bits = (bits ^ (bits >> 15)) * 0x85EBCA6Bu;
  bits = (bits ^ (bits >> 15)) * 0xC2B2AE35u;
  return (ivec)(bits >> 8) >= (int)DROPPED_BELOW ? (vec)KEPT_GAIN : (vec)0;
}

// The gate reads `hidden` before its activation, so for narrow inputs the two linear maps fold into one small one.
INLINE void map_through_hidden(Trace *restrict t, const Weights *w) {
  float folded[INPUTS + 1][WIDTH];
  for (int i = 0; i <= INPUTS; i++) {
    for (int j = 0; j < WIDTH; j++) folded[i][j] = i == INPUTS ? w->gate[WIDTH][j] : 0;
    for (int k = 0; k < WIDTH; k++)
      for (int j = 0; j < WIDTH; j++) folded[i][j] += w->hidden[i][k] * w->gate[k][j];
  }
  map_inputs(t->gate, t, folded[0]);
}

INLINE void run_gate(Trace *restrict t, const float *x, const Weights *w, const float *scorer, unsigned key,
                     long channel, long top) {
  if (!PROJECTED) load_units((void *)t->x, x, top);  // such a gate has one channel
  for (long item = 0, row = top; item < ITEMS; item++, row += LANES) {
    if (PROJECTED)
      for (int i = 0; i < INPUTS; i++)
        t->x[item][i] = load_lanes(x + (row * CHANNELS + channel) * INPUTS + i, CHANNELS * INPUTS, ROWS - row);
    t->x[item][INPUTS] = t->hidden[item][WIDTH] = t->activated[item][WIDTH] = 1;
  }
  map_inputs(t->hidden, t, w->hidden[0]);
  uvec lane;
  for (int i = 0; i < LANES; i++) lane[i] = i * WIDTH;
  EACH_UNIT(item, j) {
    const vec a = t->hidden[item][j], below = ELU ? exponential(a) : (vec)0;
    const vec kept = dropout_factor(lane + (unsigned)((channel * ROWS + top + item * LANES) * WIDTH + j), key);
    t->activated[item][j] = kept * (a > 0.0f ? a : below - (float)ELU);
    t->slope[item][j] = kept * (a > 0.0f ? (vec)1 : below);
  }
  map_units(t->value, t->activated, w->value[0]);
  if (PROJECTED) map_through_hidden(t, w);
  else map_units(t->gate, t->hidden, w->gate[0]);
  if (PROJECTED) map_inputs(t->normal, t, (const float *)w->skip);
  for (int item = 0; item < ITEMS; item++) {
    vec *normal = t->normal[item], total = 0, squares = 0, score = 0;
    for (int j = 0; j < WIDTH; j++) {
      t->gate[item][j] = sigmoid(t->gate[item][j]);
      total += normal[j] = (PROJECTED ? normal : t->x[item])[j] + t->value[item][j] * t->gate[item][j];
    }
    for (int j = 0; j < WIDTH; j++) {
      normal[j] -= total * (1.0f / WIDTH);
      squares += normal[j] * normal[j];
    }
    vec inverse;
    for (int i = 0; i < LANES; i++) inverse[i] = 1 / __builtin_sqrtf(squares[i] / WIDTH + EPS);
    for (int j = 0; j < WIDTH; j++) {
      normal[j] *= inverse;
      t->output[item][j] = normal[j] * w->scale[j] + w->shift[j];
      if (MIXED) score += t->output[item][j] * scorer[j];  // its bias cancels in the softmax
    }
    t->inverse_deviation[item] = inverse;
    t->score[item] = score;
  }
}
