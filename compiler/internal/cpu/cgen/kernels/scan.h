// Running totals of each group, which is one run. The prelude defines element, accumulator and combine(a, b).
#include "groups.h"

typedef group_params scan_params;

NNC_INLINE int scan_tasks(const group_params *p, void *const *args, int64_t begin, int64_t end,
                          NNC_UNUSED void *scratch) {
  for (batch current = before_batches(p, begin, end), *b = &current; next_batch(p, b);) {
    for (int64_t group = 0; group < b->groups; group++) {
      const element *x = GROUP_START(const element, 1, group);
      element *y = GROUP_START(element, 0, group);
      accumulator so_far = y[0] = x[0];
      for (int64_t i = 1; i < p->run_length; i++) {
        so_far = combine(so_far, x[i * p->within[1]]);
        y[i * p->within[0]] = (element)so_far;
      }
    }
  }
  return NNC_KERNEL_OK;
}
