// Vectors of floats as wide as this CPU's registers, in clang's portable notation.

#if defined(__AVX512F__)
#define LANES 16
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31
#define EACH_QUAD(pick) pick(0), pick(4), pick(8), pick(12)
#elif defined(__AVX__)
#define LANES 8
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15
#define EACH_QUAD(pick) pick(0), pick(4)
#else
#define LANES 4
#define EVEN_LANES 0, 2, 4, 6
#define ODD_LANES 1, 3, 5, 7
#define EACH_QUAD(pick) pick(0)
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

// Aligned as a float is, so that any float pointer may be cast to one.
typedef float vec __attribute__((ext_vector_type(LANES), aligned(4), may_alias));
typedef float quad __attribute__((ext_vector_type(4), aligned(4), may_alias));
typedef int ivec __attribute__((ext_vector_type(LANES)));

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("clang loop unroll(full)")
#define BY_FOURS _Pragma("clang loop unroll_count(4)")
#define ROLLED _Pragma("clang loop unroll(disable)")
#define AS_WRITTEN _Pragma("clang loop unroll(disable) vectorize(disable)")
#define CACHE_ALIGNED __attribute__((aligned(64)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

// `count` floats, `stride` apart; the other lanes are zero.
INLINE vec load_lanes(const float *from, long stride, long count) {
  if (stride == 1 && count >= LANES) return *(const vec *)from;
  vec value = 0;
  if (count >= LANES) UNROLL for (int lane = 0; lane < LANES; lane++) value[lane] = from[lane * stride];
  else for (int lane = 0; lane < count; lane++) value[lane] = from[lane * stride];
  return value;
}

INLINE void store_lanes(float *to, long stride, long count, vec value) {
  if (stride == 1 && count >= LANES) *(vec *)to = value;
  else for (int lane = 0; lane < MIN(count, LANES); lane++) to[lane * stride] = value[lane];
}

INLINE vec even_lanes(vec a, vec b) { return __builtin_shufflevector(a, b, EVEN_LANES); }
INLINE vec odd_lanes(vec a, vec b) { return __builtin_shufflevector(a, b, ODD_LANES); }

INLINE float sum_lanes(vec value) {
  UNROLL for (int width = LANES; width > 1; width /= 2) value = even_lanes(value, value) + odd_lanes(value, value);
  return value[0];
}

// Shuffles that stay within four lanes are one cheap instruction on every CPU.
#define EVEN_OF_QUAD(at) at, at + 2, LANES + at, LANES + at + 2
#define ODD_OF_QUAD(at) at + 1, at + 3, LANES + at + 1, LANES + at + 3
INLINE vec add_neighbours(vec a, vec b) {
  return __builtin_shufflevector(a, b, EACH_QUAD(EVEN_OF_QUAD)) + __builtin_shufflevector(a, b, EACH_QUAD(ODD_OF_QUAD));
}

INLINE quad sum_lanes_of_each(vec a, vec b, vec c, vec d) {
  const vec folded = add_neighbours(add_neighbours(a, b), add_neighbours(c, d));
  quad sums = ((const quad *)&folded)[0];
  UNROLL for (int i = 1; i < LANES / 4; i++) sums += ((const quad *)&folded)[i];
  return sums;
}

INLINE void transpose(vec rows[LANES]) {
  UNROLL for (int width = LANES; width > 1; width /= 2) {
    vec next[LANES];
    UNROLL for (int pair = 0; pair < LANES / 2; pair++) {
      next[pair] = even_lanes(rows[2 * pair], rows[2 * pair + 1]);
      next[LANES / 2 + pair] = odd_lanes(rows[2 * pair], rows[2 * pair + 1]);
    }
    UNROLL for (int row = 0; row < LANES; row++) rows[row] = next[row];
  }
}

// to[column * to_stride] holds that column of up to LANES rows, one row a lane.
INLINE void rows_to_lanes(vec *to, long to_stride, const float *from, long row_stride, long rows, long columns) {
  long column = 0;
  for (; rows >= LANES && column + LANES <= columns; column += LANES) {
    vec square[LANES];
    UNROLL for (int i = 0; i < LANES; i++) square[i] = *(const vec *)(from + i * row_stride + column);
    transpose(square);
    UNROLL for (int i = 0; i < LANES; i++) to[(column + i) * to_stride] = square[i];
  }
  for (; column < columns; column++) to[column * to_stride] = load_lanes(from + column, row_stride, rows);
}

INLINE void lanes_to_rows(float *to, long row_stride, const vec *from, long rows, long columns) {
  long column = 0;
  for (; rows >= LANES && column + LANES <= columns; column += LANES) {
    vec square[LANES];
    UNROLL for (int i = 0; i < LANES; i++) square[i] = from[column + i];
    transpose(square);
    UNROLL for (int i = 0; i < LANES; i++) *(vec *)(to + i * row_stride + column) = square[i];
  }
  for (; column < columns; column++) store_lanes(to + column, row_stride, rows, from[column]);
}

typedef struct { vec above, below; } Fraction;

// e^(scale x) by a Pade approximation, so that an activation needs one division and a short chain of operations.
// The clamp keeps results and their products clear of slow subnormal numbers.
INLINE Fraction exponential_fraction(vec x, float scale) {
  const float limit = 40 / __builtin_fabsf(scale), ln2 = 0.693147181f, to_twos = scale * 1.44269504f;
  const float rounder = 12582912.0f;  // 1.5 * 2^23: a sum with it has the nearest integer in its low bits
  x = x < -limit ? (vec)-limit : x;
  x = x > limit ? (vec)limit : x;
  const vec shifted = x * to_twos + rounder, rest = x * to_twos - (shifted - rounder), square = rest * rest;
  const vec even = square * (ln2 * ln2 / 10) + 1.0f, odd = square * (ln2 * ln2 * ln2 / 120) + ln2 / 2;
  return (Fraction){(even + rest * odd) * (vec)(((ivec)shifted + 127) << 23), even - rest * odd};
}

INLINE vec exponential(vec x) {
  const Fraction e = exponential_fraction(x, 1);
  return e.above / e.below;
}

INLINE vec sigmoid(vec x) {
  const Fraction e = exponential_fraction(x, 1);
  return e.above / (e.above + e.below);
}

INLINE vec hyperbolic_tangent(vec x) {
  const Fraction e = exponential_fraction(x, 2);
  return (e.above - e.below) / (e.above + e.below);
}

// A gradient that fades through time would turn subnormal, which is slow on some CPUs.
INLINE vec flush_tiny(vec x) { return (vec)((ivec)x & 0x7fffffff) < 1e-20f ? (vec)0 : x; }
