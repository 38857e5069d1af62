// A GRU's recurrence over BLOCK rows at a time. Gates are in the order reset, update, candidate.
#include "product.h"

#define GATES (3 * HIDDEN)
#define BLOCKS CEIL_DIV(ROWS, BLOCK)
#define EACH_UNIT(unit) for (long unit = 0; unit < HIDDEN; unit += LANES)
#define LOAD(from) load_lanes((from) + unit, 1, HIDDEN - unit)
#define STORE(to, value) store_lanes((to) + unit, 1, HIDDEN - unit, value)

typedef struct { vec reset, update, candidate; } Gates;

// From the shares of the input and of the state, in one row and step.
INLINE Gates gates_at(const float *given, const float *recurrent, long unit) {
  const vec reset = sigmoid(LOAD(given) + LOAD(recurrent));
  const vec update = sigmoid(LOAD(given + HIDDEN) + LOAD(recurrent + HIDDEN));
  return (Gates){reset, update, hyperbolic_tangent(LOAD(given + 2 * HIDDEN) + reset * LOAD(recurrent + 2 * HIDDEN))};
}

// With the number of rows as a constant.
INLINE void block_product(Result c, Matrix a, Matrix b, long rows, long columns, long depth) {
  if (rows == BLOCK) product(c, a, b, BLOCK, columns, depth);
  else if (ROWS % BLOCK) product(c, a, b, ROWS % BLOCK, columns, depth);
}
