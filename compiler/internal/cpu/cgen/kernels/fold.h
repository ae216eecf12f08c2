// Combines each group of a batch into one float. The prelude defines:
//
//   FOLD_WITHIN      1 if a vector holds neighbours in a run, and 0 if it holds one element from each of several groups
//   FOLD_READ_INPUT, FOLD_READ_OUTPUT, FOLD_WRITE   the accesses to operands 1 and 0 in that direction
#ifndef NNC_FOLD_H
#define NNC_FOLD_H

#include "access.h"
#include "groups.h"

// The most groups in a batch. Their sums lie on the stack, at 28 bytes each.
#define FOLD_GROUPS (FOLD_WITHIN ? NNC_LANES : 128)
// How many vectors are summed plainly before their sum joins a compensated total. Across groups, more than 8 would
// evict one another from L1 at strides that are powers of two, and outrun the hardware prefetcher.
#define FOLD_CHUNK (FOLD_WITHIN ? 128 : 8)

typedef enum {
  FOLD_sum,
  FOLD_moments, // the sums of the distances from a centre, and of their squares
  FOLD_product,
  FOLD_max,
  FOLD_min,
  FOLD_peak, // a maximum that may overlook NaN
} fold_kind;

NNC_INLINE int fold_adds(fold_kind kind) { return kind == FOLD_sum || kind == FOLD_moments; }

NNC_INLINE vf fold_neutral(fold_kind kind) {
  return vsplat(fold_adds(kind) ? 0 : kind == FOLD_product ? 1 :
                kind == FOLD_min ? __builtin_inff() : -__builtin_inff());
}

NNC_INLINE vf fold_merge(fold_kind kind, vf a, vf b) {
  if (fold_adds(kind)) return a + b;
  if (kind == FOLD_product) return a * b;
  if (kind == FOLD_peak) return vmax_or_second(a, b);
  return kind == FOLD_max ? vmax(b, a) : vmin(b, a);
}

// Only FOLD_moments uses squares. For the other kinds the compiler drops all work on it.
typedef struct {
  vf value, squares;
} partial;

NNC_INLINE partial partial_empty(fold_kind kind) { return (partial){fold_neutral(kind), {0}}; }

NNC_INLINE partial partial_merge(fold_kind kind, partial a, partial b) {
  return (partial){fold_merge(kind, a.value, b.value), a.squares + b.squares};
}

NNC_INLINE partial partial_add(fold_kind kind, partial a, vf x) { return partial_merge(kind, a, (partial){x, x * x}); }

typedef struct {
  partial kept, lost; // what rounding has taken from a sum
} total;

NNC_INLINE total total_empty(fold_kind kind) { return (total){partial_empty(kind), {{0}, {0}}}; }

NNC_INLINE void total_add(fold_kind kind, total *t, partial x) {
  const partial merged = partial_merge(kind, t->kept, x);
  if (fold_adds(kind)) t->lost.value += (t->kept.value - merged.value) + x.value;
  t->kept.value = merged.value;
  if (kind != FOLD_moments) return;
  t->lost.squares += (t->kept.squares - merged.squares) + x.squares;
  t->kept.squares = merged.squares;
}

NNC_INLINE vf with_lost(vf kept, vf lost) { return vselect(vabs(kept) < __builtin_inff(), kept + lost, kept); }

NNC_INLINE partial total_value(fold_kind kind, const total *t) {
  return fold_adds(kind)
      ? (partial){with_lost(t->kept.value, t->lost.value), with_lost(t->kept.squares, t->lost.squares)} : t->kept;
}

NNC_INLINE vf fold_read(int operand, const float *x, int64_t step, int64_t count) {
  return operand == 0 ? FOLD_READ_OUTPUT(x, step, count) : FOLD_READ_INPUT(x, step, count);
}

// Combines a number of vectors that start stride apart, in several chains to hide the latency.
NNC_INLINE partial fold_chunk(fold_kind kind, int operand, const float *x, int64_t vectors, int64_t stride,
                              int64_t step, int64_t count, vf centre) {
  partial a = partial_empty(kind), b = a, c = a, d = a;
  const int64_t in_fours = __builtin_constant_p(count) ? vectors & -4 : 0;
  NNC_ROLLED for (int64_t i = 0; i < in_fours; i += 4, x += 4 * stride) {
    a = partial_add(kind, a, fold_read(operand, x, step, count) - centre);
    b = partial_add(kind, b, fold_read(operand, x + stride, step, count) - centre);
    c = partial_add(kind, c, fold_read(operand, x + 2 * stride, step, count) - centre);
    d = partial_add(kind, d, fold_read(operand, x + 3 * stride, step, count) - centre);
  }
  a = partial_merge(kind, partial_merge(kind, a, b), partial_merge(kind, c, d));
  NNC_ROLLED for (int64_t i = in_fours; i < vectors; i++, x += stride) {
    a = partial_add(kind, a, fold_read(operand, x, step, count) - centre);
  }
  return a;
}

// One entry for each group of a batch, up to a whole vector of them. Only FOLD_moments reads centres and sets squares.
typedef struct {
  float values[FOLD_GROUPS], squares[FOLD_GROUPS], centres[FOLD_GROUPS];
} folded;

#if FOLD_WITHIN

#define FOLD_STEP(i) p->within[i]
// The value, from an array with one for each group, that belongs to a vector of EACH_BATCH_VECTOR.
#define FOLD_VALUE(values, group) vsplat(values[group])
#define EACH_BATCH_VECTOR(each, group, run, position, count, ...)          \
  NNC_ROLLED for (int64_t group = 0; group < b->groups; group++) {   \
    EACH_RUN(run) each(position, count, p->run_length, __VA_ARGS__); \
  }

#define FOLD_MERGE_LANES(a, b) fold_merge(kind, a, b)

NNC_INLINE void fold_batch(fold_kind kind, int operand, const group_params *p, void *const *args, const batch *b,
                           folded *results) {
  const int64_t step = p->within[operand], vectors = p->run_length / NNC_LANES, rest = p->run_length % NNC_LANES;
  const int is_long = p->run_count > 1 || vectors > FOLD_CHUNK;
  vstore(results->values, vsplat(1));
  vstore(results->squares, vsplat(1));
  NNC_ROLLED for (int64_t group = 0; group < b->groups; group++) {
    const vf centre = vsplat(kind == FOLD_moments ? results->centres[group] : 0);
    partial latest = partial_empty(kind);
    total sum = total_empty(kind);
    EACH_RUN(run) {
      const float *x = GROUP_ELEMENT(const float, operand, group, run, 0);
      for (int64_t done = 0;; done += FOLD_CHUNK) {
        const int64_t chunk = imin(vectors - done, FOLD_CHUNK);
        latest =
            fold_chunk(kind, operand, x + done * NNC_LANES * step, chunk, NNC_LANES * step, step, NNC_LANES, centre);
        if (done + chunk == vectors) break;
        total_add(kind, &sum, latest);
      }
      if (rest > 0) {
        const vf last = fold_read(operand, x + vectors * NNC_LANES * step, step, rest) - centre;
        latest = partial_add(kind, latest, vselect(vfirst_lanes(rest), last, fold_neutral(kind)));
      }
      if (is_long) total_add(kind, &sum, latest);
    }
    if (is_long) latest = total_value(kind, &sum);
    NNC_FOLD_LANES(latest.value, FOLD_MERGE_LANES);
    results->values[group] = latest.value[0];
    if (kind == FOLD_moments) results->squares[group] = vsum_lanes(latest.squares);
  }
}

#else

#define FOLD_STEP(i) p->between[i]
#define FOLD_VALUE(values, group) vload(values + group)
#define EACH_BATCH_VECTOR(each, group, run, position, count, ...)                       \
  {                                                                               \
    EACH_RUN(run) NNC_ROLLED for (int64_t position = 0; position < p->run_length; position++) { \
      each(group, count, b->groups, __VA_ARGS__);                      \
    }                                                                             \
  }

// All groups advance a chunk at a time, so that memory is read nearly in order.
NNC_INLINE void fold_batch(fold_kind kind, int operand, const group_params *p, void *const *args, const batch *b,
                           folded *results) {
  total totals[FOLD_GROUPS / NNC_LANES];
  const int64_t vectors = ceil_div(b->groups, NNC_LANES);
  vstore(results->values, vsplat(1)); // gcc cannot tell that a batch is never empty
  vstore(results->squares, vsplat(1));
  NNC_ROLLED for (int64_t i = 0; i < vectors; i++) totals[i] = total_empty(kind);
  EACH_RUN(run) NNC_ROLLED for (int64_t position = 0; position < p->run_length; position += FOLD_CHUNK) {
    const int64_t chunk = imin(p->run_length - position, FOLD_CHUNK);
    NNC_EACH_VECTOR(group, count, b->groups, {
      const vf centre = kind == FOLD_moments ? vload(results->centres + group) : (vf){0};
      const float *x = GROUP_ELEMENT(const float, operand, group, run, position);
      const partial latest =
          fold_chunk(kind, operand, x, chunk, p->within[operand], p->between[operand], count, centre);
      total_add(kind, &totals[group / NNC_LANES], latest);
    });
  }
  NNC_ROLLED for (int64_t i = 0; i < vectors; i++) {
    const partial result = total_value(kind, &totals[i]);
    vstore(results->values + i * NNC_LANES, result.value);
    if (kind == FOLD_moments) vstore(results->squares + i * NNC_LANES, result.squares);
  }
}

#endif

#endif
