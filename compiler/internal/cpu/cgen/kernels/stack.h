// Stores one step of a loop in the row that the loop's counter names.
typedef struct {
  int64_t bytes;
} stack_params;

NNC_INLINE int stack_tasks(const stack_params *p, void *const *args, int64_t begin, int64_t end, void *scratch) {
  (void)begin, (void)end, (void)scratch;
  __builtin_memcpy((char *)args[0] + *(const int64_t *)args[2] * p->bytes, args[1], p->bytes);
  return NNC_KERNEL_OK;
}
