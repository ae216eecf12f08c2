// Combines each group of a batch into one float. The prelude defines:
//
//   FOLD_WITHIN      1 if a vector holds neighbours in a run, and 0 if it holds one element from each of several groups
//   FOLD_READ_INPUT, FOLD_READ_OUTPUT, FOLD_WRITE   the accesses to operands 1 and 0 in that direction
#ifndef NNC_FOLD_H
#define NNC_FOLD_H

#include "access.h"
#include "groups.h"

// The most groups in a batch.
#define FOLD_GROUPS (FOLD_WITHIN ? NNC_LANES : 512)
// How many vectors are summed plainly before their sum joins a compensated total.
#define FOLD_CHUNK (FOLD_WITHIN ? 128 : 32)

typedef enum {
  FOLD_sum,
  FOLD_squares, // of the distances from a centre
  FOLD_product,
  FOLD_max,
  FOLD_min,
  FOLD_peak, // a maximum that may overlook NaN
} fold_kind;

NNC_INLINE int fold_adds(fold_kind kind) { return kind == FOLD_sum || kind == FOLD_squares; }

NNC_INLINE vf fold_neutral(fold_kind kind) {
  return vsplat(fold_adds(kind) ? 0 : kind == FOLD_product ? 1 : kind == FOLD_min ? __builtin_inff() : -__builtin_inff());
}

NNC_INLINE vf fold_merge(fold_kind kind, vf a, vf b) {
  if (fold_adds(kind)) return a + b;
  if (kind == FOLD_product) return a * b;
  if (kind == FOLD_peak) return vmax_or_second(a, b);
  return kind == FOLD_max ? vmax(b, a) : vmin(b, a);
}

NNC_INLINE vf fold_term(fold_kind kind, vf x, vf centre) { return kind == FOLD_squares ? (x - centre) * (x - centre) : x; }

typedef struct {
  vf value, lost; // what rounding has taken from a sum
} total;

NNC_INLINE void total_add(fold_kind kind, total *t, vf x) {
  const vf merged = fold_merge(kind, t->value, x);
  if (fold_adds(kind)) t->lost += (t->value - merged) + x;
  t->value = merged;
}

NNC_INLINE vf total_value(fold_kind kind, const total *t) {
  return fold_adds(kind) ? vselect(vabs(t->value) < __builtin_inff(), t->value + t->lost, t->value) : t->value;
}

NNC_INLINE vf fold_read(int operand, const float *x, int64_t step, int64_t count) {
  return operand == 0 ? FOLD_READ_OUTPUT(x, step, count) : FOLD_READ_INPUT(x, step, count);
}

// Combines a number of vectors that start stride apart, in four chains to hide the latency.
NNC_INLINE vf fold_chunk(fold_kind kind, int operand, const float *x, int64_t vectors, int64_t stride, int64_t step, int64_t count,
                         vf centre) {
  vf chains[4] = {fold_neutral(kind), fold_neutral(kind), fold_neutral(kind), fold_neutral(kind)};
  const int64_t in_fours = __builtin_constant_p(count) ? vectors & -4 : 0;
  NNC_ROLLED for (int64_t i = 0; i < in_fours; i += 4) {
    NNC_UNROLL for (int k = 0; k < 4; k++) {
      chains[k] = fold_merge(kind, chains[k], fold_term(kind, fold_read(operand, x + (i + k) * stride, step, count), centre));
    }
  }
  vf result = fold_merge(kind, fold_merge(kind, chains[0], chains[1]), fold_merge(kind, chains[2], chains[3]));
  NNC_ROLLED for (int64_t i = in_fours; i < vectors; i++) {
    result = fold_merge(kind, result, fold_term(kind, fold_read(operand, x + i * stride, step, count), centre));
  }
  return result;
}

#if FOLD_WITHIN

#define FOLD_STEP(i) p->within[i]
// The value, from an array with one for each group, that belongs to a vector of EACH_BATCH_VECTOR.
#define FOLD_VALUE(values, group) vsplat(values[group])
#define EACH_BATCH_VECTOR(each, group, run, position, count, ...)          \
  NNC_ROLLED for (int64_t group = 0; group < b->groups; group++) {   \
    EACH_RUN(run) each(position, count, p->run_length, __VA_ARGS__); \
  }

#define FOLD_MERGE_LANES(a, b) fold_merge(kind, a, b)

// Sets results, up to a whole vector of them. Only FOLD_squares reads centres.
NNC_INLINE void fold_batch(fold_kind kind, int operand, const group_params *p, void *const *args, const batch *b, const float *centres,
                           float *results) {
  const int64_t step = p->within[operand], vectors = p->run_length / NNC_LANES, rest = p->run_length % NNC_LANES;
  vstore(results, vsplat(1));
  NNC_ROLLED for (int64_t group = 0; group < b->groups; group++) {
    const vf centre = vsplat(kind == FOLD_squares ? centres[group] : 0);
    vf folded = fold_neutral(kind);
    total sum = {folded, {0}};
    EACH_RUN(run) {
      const float *x = GROUP_ELEMENT(const float, operand, group, run, 0);
      for (int64_t done = 0;; done += FOLD_CHUNK) {
        const int64_t chunk = imin(vectors - done, FOLD_CHUNK);
        folded = fold_chunk(kind, operand, x + done * NNC_LANES * step, chunk, NNC_LANES * step, step, NNC_LANES, centre);
        if (done + chunk == vectors) break;
        total_add(kind, &sum, folded);
      }
      if (rest > 0) {
        const vf last = fold_term(kind, fold_read(operand, x + vectors * NNC_LANES * step, step, rest), centre);
        folded = fold_merge(kind, folded, vselect(vfirst_lanes(rest), last, fold_neutral(kind)));
      }
      if (p->run_count > 1 || vectors > FOLD_CHUNK) total_add(kind, &sum, folded);
    }
    if (p->run_count > 1 || vectors > FOLD_CHUNK) folded = total_value(kind, &sum);
    NNC_FOLD_LANES(folded, FOLD_MERGE_LANES);
    results[group] = folded[0];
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

// As above. All groups advance a chunk at a time, so that memory is read nearly in order.
NNC_INLINE void fold_batch(fold_kind kind, int operand, const group_params *p, void *const *args, const batch *b, const float *centres,
                           float *results) {
  total totals[FOLD_GROUPS / NNC_LANES];
  const int64_t vectors = ceil_div(b->groups, NNC_LANES);
  vstore(results, vsplat(1)); // gcc cannot tell that a batch is never empty
  NNC_ROLLED for (int64_t i = 0; i < vectors; i++) totals[i] = (total){fold_neutral(kind), {0}};
  EACH_RUN(run) NNC_ROLLED for (int64_t position = 0; position < p->run_length; position += FOLD_CHUNK) {
    const int64_t chunk = imin(p->run_length - position, FOLD_CHUNK);
    NNC_EACH_VECTOR(group, count, b->groups, {
      const vf centre = kind == FOLD_squares ? vload(centres + group) : (vf){0};
      const float *x = GROUP_ELEMENT(const float, operand, group, run, position);
      total_add(kind, &totals[group / NNC_LANES], fold_chunk(kind, operand, x, chunk, p->within[operand], p->between[operand], count, centre));
    });
  }
  NNC_ROLLED for (int64_t i = 0; i < vectors; i++) vstore(results + i * NNC_LANES, total_value(kind, &totals[i]));
}

#endif

// Replaces the value of each group by an expression of the vector x.
#define FOLD_UPDATE(values, x, ...)                                        \
  NNC_ROLLED for (int64_t group = 0; group < b->groups; group += NNC_LANES) { \
    const vf x = vload(values + group);                                    \
    vstore(values + group, __VA_ARGS__);                                   \
  }

#endif
