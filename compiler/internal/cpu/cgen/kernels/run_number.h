// The number of this run, which the runtime passes after a call's operands.

typedef struct {
  int64_t bytes;
} run_number_params;

NNC_INLINE int run_number_tasks(const run_number_params *p, void *const *args, int64_t begin, int64_t end,
                                void *scratch) {
  (void)begin, (void)end, (void)scratch;
  __builtin_memcpy(args[0], args[1], (uint64_t)p->bytes);
  return NNC_KERNEL_OK;
}
