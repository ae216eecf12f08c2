// Finds the first best element of each group, which is one run. The prelude defines element,
// and NO_BETTER, the comparison that is true if its left side does not beat its right.
#include "groups.h"

typedef group_params arg_reduce_params;

NNC_INLINE int64_t find_best(const element *x, int64_t length, int64_t step) {
  int64_t found = 0;
  element best = x[0];
  for (int64_t i = 0; i < length; i++) {
    const element candidate = x[i * step];
    if (candidate NO_BETTER best) continue;
    if (__builtin_isnan((double)candidate)) return i;
    found = i;
    best = candidate;
  }
  return found;
}

NNC_INLINE int arg_reduce_tasks(const group_params *p, void *const *args, int64_t begin, int64_t end,
                                NNC_UNUSED void *scratch) {
  for (batch current = before_batches(p, begin, end), *b = &current; next_batch(p, b);) {
    for (int64_t group = 0; group < b->groups; group++) {
      *GROUP_START(int64_t, 0, group) = find_best(GROUP_START(const element, 1, group), p->run_length, p->within[1]);
    }
  }
  return NNC_KERNEL_OK;
}
