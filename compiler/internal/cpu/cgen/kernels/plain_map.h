// Evaluates an elementwise expression on elements of any type. The prelude defines expression(x1, x2, ...),
// the type of its result, and PLAIN_MAP_ARGUMENTS(X), which lists X(operand, type) for each input.
#include "patches.h"

typedef patch_params plain_map_params;

#define PLAIN_MAP_READ(i, type) *PATCH_ELEMENT(const type, i, line, column)

NNC_INLINE void map_patch(const patch_params *p, void *const *args, const patch *here) {
  NNC_ROLLED for (nnc_int line = 0; line < here->lines; line++) {
    NNC_INDEPENDENT(column, here->length,
                    *PATCH_ELEMENT(result, 0, line, column) = expression(PLAIN_MAP_ARGUMENTS(PLAIN_MAP_READ)));
  }
}

NNC_INLINE int plain_map_tasks(const patch_params *p, void *const *pointers, nnc_int begin, nnc_int end,
                               NNC_UNUSED void *scratch) {
  NNC_COPY_POINTERS(args, pointers);
  cursor c = nest_seek(&p->patches, begin);
  NNC_ROLLED for (nnc_int task = begin; task < end; task++, nest_advance(&p->patches, &c)) {
    const patch here = patch_at(p, &c);
    map_patch(p, args, &here);
  }
  return NNC_KERNEL_OK;
}
