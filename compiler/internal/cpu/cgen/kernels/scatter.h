// Copies a matrix and combines rows of updates into it. The prelude defines element and combine(a, b).
// A task is a band of columns, because updates to one row must stay in order.
typedef struct {
  int64_t rows, columns, updates, task_columns;
} scatter_params;

NNC_INLINE int scatter_tasks(const scatter_params *p, void *const *args, int64_t begin, int64_t end,
                             NNC_UNUSED void *scratch) {
  const int64_t left = begin * p->task_columns, width = imin(end * p->task_columns, p->columns) - left;
  element *out = (element *)args[0] + left;
  const element *data = (const element *)args[1] + left;
  if (width == p->columns) {
    __builtin_memcpy(out, data, p->rows * width * sizeof(element));
  } else {
    for (int64_t row = 0; row < p->rows; row++) {
      __builtin_memcpy(out + row * p->columns, data + row * p->columns, width * sizeof(element));
    }
  }
  for (int64_t i = 0; i < p->updates; i++) {
    int64_t row = ((const int64_t *)args[2])[i];
    if (row < 0) row += p->rows;
    if ((uint64_t)row >= (uint64_t)p->rows) return NNC_KERNEL_BAD_INDEX;
    element *target = out + row * p->columns;
    const element *update = (const element *)args[3] + i * p->columns + left;
    NNC_INDEPENDENT(column, width, target[column] = combine(target[column], update[column]));
  }
  return NNC_KERNEL_OK;
}
