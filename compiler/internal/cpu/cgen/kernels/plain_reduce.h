// Reduces groups of any type. The prelude defines element, accumulator, NEUTRAL, combine(a, b) and REDUCE_MEAN.
#include "groups.h"

typedef group_params plain_reduce_params;

NNC_INLINE int plain_reduce_tasks(const group_params *p, void *const *args, nnc_int begin, nnc_int end,
                                  NNC_UNUSED void *scratch) {
  for (batch current = before_batches(p, begin, end), *b = &current; next_batch(p, b);) {
    for (nnc_int group = 0; group < b->groups; group++) {
      accumulator result = NEUTRAL;
      EACH_RUN(run) {
        for (nnc_int i = 0; i < p->run_length; i++) {
          result = combine(result, *GROUP_ELEMENT(const element, 1, group, run, i));
        }
      }
#if REDUCE_MEAN
      result /= (accumulator)(p->run_count * p->run_length);
#endif
      *GROUP_START(element, 0, group) = (element)result;
    }
  }
  return NNC_KERNEL_OK;
}
