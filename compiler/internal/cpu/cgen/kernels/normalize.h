// Normalises each float32 group. Besides what fold.h needs, the prelude defines NORMALIZE_CENTERED, NORMALIZE_EPSILON,
// epilogue(result, ...), and EPILOGUE_INPUTS(X), which lists X(operand, access) for its further operands.
#include "fold.h"

typedef group_params normalize_params;

#define NORMALIZE_ARGUMENT(i, access) \
  , read_##access##_float(GROUP_ELEMENT(const float, i, group, run, position), FOLD_STEP(i), count)

// Leaves each group's mean in its centre, and the reciprocal of its deviation in its value.
//
// One pass gives the variance as the mean square distance from a centre, less the square of the mean distance. That is
// accurate while the centre is within a few deviations of the mean, as an element of the group nearly always is.
// Otherwise a second pass is centred on the mean. It repeats the other groups' results exactly, so that they do not
// depend on which groups share a batch.
NNC_INLINE void measure_batch(const group_params *p, void *const *args, const batch *b, folded *moments) {
  const float size = (float)(p->run_count * p->run_length);
  NNC_ROLLED for (int64_t group = 0; group < b->groups; group += NNC_LANES) {
    const float *middle = GROUP_START(const float, 1, group) + p->run_length / 2 * p->within[1];
    vstore(moments->centres + group,
        NORMALIZE_CENTERED ? read_strided_float(middle, p->between[1], imin(b->groups - group, NNC_LANES)) : (vf){0});
  }
  for (int is_first = 1;; is_first = 0) {
    fold_batch(FOLD_moments, 1, p, args, b, moments);
    if (!NORMALIZE_CENTERED || !is_first) break;
    vi any_far = {0};
    NNC_ROLLED for (int64_t group = 0; group < b->groups; group += NNC_LANES) {
      const vf offset = vload(moments->values + group) / size, squares = vload(moments->squares + group);
      const vf centre = vload(moments->centres + group);
      const vi far =
          ~((offset * offset * size <= 0.9f * squares) & (squares < __builtin_inff())) &
          vfirst_lanes(b->groups - group);
      vstore(moments->centres + group, vselect(far, centre + offset, centre));
      any_far |= far;
    }
    if (vsum_lanes((vf)(any_far & (vi)vsplat(1))) == 0) break;
  }
  NNC_ROLLED for (int64_t group = 0; group < b->groups; group += NNC_LANES) {
    const vf offset = NORMALIZE_CENTERED ? vload(moments->values + group) / size : (vf){0};
    const vf variance = vat_least(vload(moments->squares + group) / size - offset * offset, 0);
    vstore(moments->centres + group, vload(moments->centres + group) + offset);
    vstore(moments->values + group, 1 / vsqrt(variance + NORMALIZE_EPSILON));
  }
}

NNC_INLINE void normalize_batch(const group_params *p, void *const *args, const batch *b) {
  folded moments;
  measure_batch(p, args, b, &moments);
  EACH_BATCH_VECTOR(NNC_COVER, group, run, position, count, {
    const vf x = FOLD_READ_INPUT(GROUP_ELEMENT(const float, 1, group, run, position), FOLD_STEP(1), count);
    const vf y = epilogue((x - FOLD_VALUE(moments.centres, group)) * FOLD_VALUE(moments.values, group)
                          EPILOGUE_INPUTS(NORMALIZE_ARGUMENT));
    FOLD_WRITE(GROUP_ELEMENT(float, 0, group, run, position), FOLD_STEP(0), y, count);
  })
}

NNC_INLINE int normalize_tasks(const group_params *p, void *const *pointers, int64_t begin, int64_t end,
                               NNC_UNUSED void *scratch) {
  NNC_COPY_POINTERS(args, pointers);
  for (batch b = before_batches(p, begin, end); next_batch(p, &b);) normalize_batch(p, args, &b);
  return NNC_KERNEL_OK;
}
