// Stores 0, 1, ..., count-1.

typedef struct {
  int64_t count;
} iota_params;

NNC_INLINE int iota_tasks(const iota_params *p, void *const *args, int64_t begin, int64_t end, void *scratch) {
  (void)begin, (void)end, (void)scratch;
  for (int64_t i = 0; i < p->count; i++) ((int64_t *)args[0])[i] = i;
  return NNC_KERNEL_OK;
}
