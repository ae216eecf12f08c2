// Fails the run with a status unless operand 1, a bool, is true.

typedef struct {
  int64_t status;
} check_params;

NNC_INLINE int check_tasks(const check_params *p, void *const *args, int64_t begin, int64_t end, void *scratch) {
  (void)begin, (void)end, (void)scratch;
  *(uint8_t *)args[0] = 1;
  return *(const uint8_t *)args[1] ? NNC_KERNEL_OK : (int)p->status;
}
