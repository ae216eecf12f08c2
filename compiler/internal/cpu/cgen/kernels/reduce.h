// Reduces float32 groups. Besides what fold.h needs, the prelude defines REDUCE_KIND, REDUCE_MEAN, REDUCE_WRITE,
// epilogue(result, ...), and EPILOGUE_INPUTS(X), which lists X(operand, access) for its further operands.
#include "fold.h"

typedef group_params reduce_params;

#define REDUCE_ARGUMENT(i, access) , read_##access##_float(GROUP_START(const float, i, group), p->between[i], count)

NNC_INLINE void reduce_batch(const group_params *p, void *const *args, const batch *b) {
  folded results;
  fold_batch(REDUCE_KIND, 1, p, args, b, &results);
  const float divisor = REDUCE_MEAN ? (float)(p->run_count * p->run_length) : 1;
  NNC_ROLLED for (int64_t group = 0; group < b->groups; group += NNC_LANES) {
    const int64_t count = imin(b->groups - group, NNC_LANES);
    const vf y = epilogue(vload(results.values + group) / divisor EPILOGUE_INPUTS(REDUCE_ARGUMENT));
    REDUCE_WRITE(GROUP_START(float, 0, group), p->between[0], y, count);
  }
}

NNC_INLINE int reduce_tasks(const group_params *p, void *const *pointers, int64_t begin, int64_t end,
                            NNC_UNUSED void *scratch) {
  NNC_COPY_POINTERS(args, pointers);
  for (batch b = before_batches(p, begin, end); next_batch(p, &b);) reduce_batch(p, args, &b);
  return NNC_KERNEL_OK;
}
