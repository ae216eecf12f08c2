// Stores NUMBER_COUNT numbers that follow from the shapes of a run, so that other kernels can compute with them.

typedef struct {
  int64_t values[NUMBER_COUNT];
} numbers_params;

NNC_INLINE int numbers_tasks(const numbers_params *p, void *const *args, int64_t begin, int64_t end, void *scratch) {
  (void)begin, (void)end, (void)scratch;
  for (int i = 0; i < NUMBER_COUNT; i++) ((int64_t *)args[0])[i] = p->values[i];
  return NNC_KERNEL_OK;
}
