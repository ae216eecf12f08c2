// The calls of a model compiled by nnc for a microcontroller.
@prologue

// A project may define this, to feed a watchdog or to time the layers.
#ifndef NNC_AFTER_CALL
#define NNC_AFTER_CALL(number) (void)0
#endif

typedef int64_t nnc_count __attribute__((may_alias));
typedef int nnc_kernel(const int32_t *params, void *const *args, int32_t begin, int32_t end, void *scratch);

@kernels
@tables
static inline __attribute__((always_inline)) int make_calls(@pointers) {
  void *args[@most_args];
  uint32_t turn;
  int status;
  (void)args, (void)turn, (void)status, @unused;
@body  return 0;
}

@signature {
  enum { ERROR_BUFFER = 2, ERROR_INDEX = 5, ERROR_VALUE = 7, KERNEL_BAD_INDEX = 1 };
  if (@is_misplaced) return ERROR_BUFFER;
@before  const int status = make_calls(@arguments);
@after  return status == 0 ? 0 : status == KERNEL_BAD_INDEX ? ERROR_INDEX : ERROR_VALUE;
}
