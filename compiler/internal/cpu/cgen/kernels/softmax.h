// The softmax of each float32 group. Each pass covers a whole batch, so that its groups hide one another's latency.
#include "fold.h"
#include "vmath.h"

typedef group_params softmax_params;

NNC_INLINE void softmax_batch(const group_params *p, void *const *args, const batch *b) {
  folded peaks, sums;
  // A NaN that the peak overlooks still reaches the sum.
  fold_batch(FOLD_peak, 1, p, args, b, &peaks);
  EACH_BATCH_VECTOR(NNC_COVER, group, run, position, count, {
    const vf x = FOLD_READ_INPUT(GROUP_ELEMENT(const float, 1, group, run, position), FOLD_STEP(1), count);
    FOLD_WRITE(GROUP_ELEMENT(float, 0, group, run, position), FOLD_STEP(0),
               vexp_bounded(x - FOLD_VALUE(peaks.values, group)), count);
  })
  fold_batch(FOLD_sum, 0, p, args, b, &sums);
  NNC_ROLLED for (int64_t group = 0; group < b->groups; group += NNC_LANES) {
    vstore(sums.values + group, 1 / vload(sums.values + group));
  }
  EACH_BATCH_VECTOR(NNC_EACH_VECTOR, group, run, position, count, {
    float *y = GROUP_ELEMENT(float, 0, group, run, position);
    FOLD_WRITE(y, FOLD_STEP(0), FOLD_READ_OUTPUT(y, FOLD_STEP(0), count) * FOLD_VALUE(sums.values, group), count);
  })
}

NNC_INLINE int softmax_tasks(const group_params *p, void *const *pointers, int64_t begin, int64_t end,
                             NNC_UNUSED void *scratch) {
  NNC_COPY_POINTERS(args, pointers);
  for (batch b = before_batches(p, begin, end); next_batch(p, &b);) softmax_batch(p, args, &b);
  return NNC_KERNEL_OK;
}
