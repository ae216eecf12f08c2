// Picks slices of operand 1 by the indices in operand 2. The prelude defines element, an integer of the data's size.
#include "patches.h"

typedef struct {
  patch_params walk;      // in which the data stands still along the gathered axis
  int64_t extent, stride; // of the data along that axis
} gather_params;

NNC_INLINE int gather_patch(const gather_params *g, void *const *args, const patch *here) {
  const patch_params *p = &g->walk;
  const int copies_lines = p->along[0] == 1 && p->along[1] == 1 && p->along[2] == 0;
  const int64_t copies = copies_lines ? 1 : here->length;
  NNC_ROLLED for (int64_t line = 0; line < here->lines; line++) {
    NNC_ROLLED for (int64_t column = 0; column < copies; column++) {
      int64_t index = *PATCH_ELEMENT(const int64_t, 2, line, column);
      if (index < 0) index += g->extent;
      if ((uint64_t)index >= (uint64_t)g->extent) return NNC_KERNEL_BAD_INDEX;
      __builtin_memcpy(PATCH_ELEMENT(element, 0, line, column),
                       PATCH_ELEMENT(const element, 1, line, column) + index * g->stride,
                       (copies_lines ? here->length : 1) * sizeof(element));
    }
  }
  return NNC_KERNEL_OK;
}

NNC_INLINE int gather_tasks(const gather_params *g, void *const *pointers, int64_t begin, int64_t end,
                            NNC_UNUSED void *scratch) {
  NNC_COPY_POINTERS(args, pointers);
  cursor c = nest_seek(&g->walk.patches, begin);
  NNC_ROLLED for (int64_t task = begin; task < end; task++, nest_advance(&g->walk.patches, &c)) {
    const patch here = patch_at(&g->walk, &c);
    if (gather_patch(g, args, &here) != NNC_KERNEL_OK) return NNC_KERNEL_BAD_INDEX;
  }
  return NNC_KERNEL_OK;
}
