// Normalises each float32 group. Besides what fold.h needs, the prelude defines NORMALIZE_CENTERED, NORMALIZE_EPSILON,
// epilogue(result, ...), and EPILOGUE_INPUTS(X), which lists X(operand, access) for its further operands.
#include "fold.h"

typedef group_params normalize_params;

#define NORMALIZE_ARGUMENT(i, access) , read_##access##_float(GROUP_ELEMENT(const float, i, group, run, position), FOLD_STEP(i), count)

NNC_INLINE void normalize_batch(const group_params *p, void *const *args, const batch *b) {
  const float size = (float)(p->run_count * p->run_length);
  float means[FOLD_GROUPS], scales[FOLD_GROUPS];
  if (NORMALIZE_CENTERED) {
    fold_batch(FOLD_sum, 1, p, args, b, 0, means);
    FOLD_UPDATE(means, sum, sum / size)
  } else {
    for (int64_t group = 0; group < b->groups; group += NNC_LANES) vstore(means + group, (vf){0});
  }
  // A second pass costs little, and stays accurate where the mean dwarfs the spread.
  fold_batch(FOLD_squares, 1, p, args, b, means, scales);
  FOLD_UPDATE(scales, squares, 1 / vsqrt(squares / size + NORMALIZE_EPSILON))
  EACH_BATCH_VECTOR(NNC_COVER, group, run, position, count, {
    const vf x = FOLD_READ_INPUT(GROUP_ELEMENT(const float, 1, group, run, position), FOLD_STEP(1), count);
    const vf y = epilogue((x - FOLD_VALUE(means, group)) * FOLD_VALUE(scales, group) EPILOGUE_INPUTS(NORMALIZE_ARGUMENT));
    FOLD_WRITE(GROUP_ELEMENT(float, 0, group, run, position), FOLD_STEP(0), y, count);
  })
}

NNC_INLINE int normalize_tasks(const group_params *p, void *const *pointers, int64_t begin, int64_t end, NNC_UNUSED void *scratch) {
  NNC_COPY_POINTERS(args, pointers);
  for (batch b = before_batches(p, begin, end); next_batch(p, &b);) normalize_batch(p, args, &b);
  return NNC_KERNEL_OK;
}
