// Multiplies row-major matrices of any type. The prelude defines element, accumulator, combine(a, b) and multiply(a,
// b). A task is one row of the result, which is summed in the scratch.
#include "nest.h"

typedef struct {
  nest rows;
  int64_t depth, columns;
} plain_matmul_params;

NNC_INLINE int plain_matmul_tasks(const plain_matmul_params *p, void *const *args, int64_t begin, int64_t end,
                                  void *scratch) {
  accumulator *sums = scratch;
  cursor c = nest_seek(&p->rows, begin);
  for (int64_t task = begin; task < end; task++, nest_advance(&p->rows, &c)) {
    for (int64_t j = 0; j < p->columns; j++) sums[j] = 0;
    for (int64_t k = 0; k < p->depth; k++) {
      const accumulator a = ((const element *)args[1])[c.at[1] + k];
      const element *b = (const element *)args[2] + c.at[2] + k * p->columns;
      NNC_INDEPENDENT(j, p->columns, sums[j] = combine(sums[j], multiply(a, b[j])));
    }
    element *out = (element *)args[0] + c.at[0];
    for (int64_t j = 0; j < p->columns; j++) out[j] = (element)sums[j];
  }
  return NNC_KERNEL_OK;
}
