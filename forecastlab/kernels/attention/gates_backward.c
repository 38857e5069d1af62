// Recomputes each tile's forward pass, so that its trace is in cache. With y known, the channels are independent.
#include "gates.h"

#define WEIGHTS (long)(sizeof(Weights) / sizeof(float))

// The gradients of a map's weights and bias.
SHARED void add_map_gradient(float *dweight, const Units in, const Units dout) {
  add_outer(dweight, WIDTH + 1, WIDTH, in[0], WIDTH + 1, dout[0], WIDTH + 1, ITEMS);
}

INLINE void add_input_map_gradient(float *dweight, const Trace *t, const Units dout) {
  if (PROJECTED) add_outer(dweight, INPUTS + 1, WIDTH, t->x[0], INPUTS + 1, dout[0], WIDTH + 1, ITEMS);
  else add_map_gradient(dweight, (const void *)t->x, dout);
}

SHARED void add_map_back(Units din, const Units dout, const float *weight) {
  add_map(din[0], WIDTH + 1, WIDTH, dout[0], WIDTH + 1, WIDTH, ITEMS, weight, WIDTH, 1);
}

// Turns dmix into the gradient of this channel's output.
INLINE void back_through_mix(Trace *restrict t, float *dscorer, const float *softmax, const float *scorer, long top) {
  vec dscore[ITEMS];
  for (long item = 0, row = top; item < ITEMS; item++, row += LANES) {
    const vec share = exponential(t->score[item] - load_lanes(softmax + row, 1, ROWS - row)) *
                      load_lanes(softmax + ROWS + row, 1, ROWS - row);
    vec gain = 0;
    for (int j = 0; j < WIDTH; j++) gain += t->dmix[item][j] * (t->output[item][j] - t->mix[item][j]);
    dscore[item] = share * gain;
    for (int j = 0; j < WIDTH; j++) t->dmix[item][j] = flush_tiny(share * t->dmix[item][j] + dscore[item] * scorer[j]);
  }
  add_outer(dscorer, 1, WIDTH, dscore, 1, t->output[0], WIDTH + 1, ITEMS);
}

// Overwrites the trace's arrays with their gradients. dmix ends as the gradient of the skip path.
INLINE void back_through_gate(Trace *restrict t, Weights *dw, const Weights *w) {
  for (int j = 0; j < WIDTH; j++) {
    vec dscale = 0, dshift = 0;
    for (int item = 0; item < ITEMS; item++) {
      dscale += t->dmix[item][j] * t->normal[item][j];
      dshift += t->dmix[item][j];
    }
    dw->scale[j] += sum_lanes(dscale);
    dw->shift[j] += sum_lanes(dshift);
  }
  for (int item = 0; item < ITEMS; item++) {
    vec *d = t->dmix[item], mean = 0, along = 0;
    for (int j = 0; j < WIDTH; j++) {
      mean += d[j] *= w->scale[j];
      along += d[j] * t->normal[item][j];
    }
    for (int j = 0; j < WIDTH; j++) {
      const vec gate = t->gate[item][j];
      d[j] = t->inverse_deviation[item] * (d[j] - (mean + along * t->normal[item][j]) * (1.0f / WIDTH));
      t->gate[item][j] = d[j] * t->value[item][j] * gate * (1.0f - gate);
      t->value[item][j] = d[j] * gate;
      t->output[item][j] = 0;
    }
  }
  add_map_gradient(dw->value[0], t->activated, t->value);
  if (PROJECTED) add_input_map_gradient(dw->gate[0], t, t->gate);  // of the folded map, until `unfold`
  else add_map_gradient(dw->gate[0], t->hidden, t->gate);
  add_map_back(t->output, t->value, w->value[0]);
  EACH_UNIT(item, j) t->hidden[item][j] = t->output[item][j] * t->slope[item][j];
  if (!PROJECTED) add_map_back(t->hidden, t->gate, w->gate[0]);
  add_input_map_gradient(dw->hidden[0], t, t->hidden);
  if (PROJECTED) add_input_map_gradient((float *)dw->skip, t, t->dmix);
}

// Turns the gradient of map_through_hidden's folded map into the gradients of the two maps that it folds.
INLINE void unfold(Weights *dw, const Weights *w) {
  float dfolded[INPUTS + 1][WIDTH];
  for (int i = 0; i <= INPUTS; i++)
    for (int j = 0; j < WIDTH; j++) dfolded[i][j] = dw->gate[i][j];
  for (int k = 0; k < WIDTH; k++)
    for (int j = 0; j < WIDTH; j++) {
      dw->gate[k][j] = 0;
      for (int i = 0; i <= INPUTS; i++) {
        dw->gate[k][j] += w->hidden[i][k] * dfolded[i][j];
        dw->hidden[i][k] += dfolded[i][j] * w->gate[k][j];
      }
    }
  for (int j = 0; j < WIDTH; j++) dw->gate[WIDTH][j] = dfolded[INPUTS][j];
}

KERNEL(float *dx, float *dweights, float *dscorer, Weights *partial, float *partial_scorer, float *scratch,
       const float *dy, const float *y, const float *softmax, const float *x, const Weights *weights,
       const float *scorer, const unsigned *key) {
  FOR_EACH(task, PARTS * CHANNELS) {
    Trace *t = (Trace *)(scratch + worker->index * SCRATCH);
    const long part = task / CHANNELS, channel = task % CHANNELS;
    for (long i = 0; i < WEIGHTS; i++) ((float *)(partial + task))[i] = 0;
    for (int j = 0; j <= WIDTH; j++) partial_scorer[task * (WIDTH + 1) + j] = 0;
    for (long tile = part * TILES / PARTS; tile < (part + 1) * TILES / PARTS; tile++) {
      const long top = tile * ITEMS * LANES;
      run_gate(t, x, weights + channel, scorer, *key, channel, top);
      load_units(t->dmix, dy, top);
      if (MIXED) {
        load_units(t->mix, y, top);
        back_through_mix(t, partial_scorer + task * (WIDTH + 1), softmax, scorer, top);
      }
      back_through_gate(t, partial + task, weights + channel);
      if (PROJECTED) continue;
      add_map_back(t->dmix, t->hidden, weights->hidden[0]);
      store_units(dx, t->dmix, top);
    }
    if (PROJECTED) unfold(partial + task, weights + channel);
  }
  FOR_EACH(once, 1) {
    sum_parts(dweights, (float *)partial, PARTS, CHANNELS * WEIGHTS, CHANNELS * WEIGHTS);
    sum_parts(dscorer, partial_scorer, PARTS * CHANNELS, WIDTH + 1, WIDTH + 1);
  }
}
