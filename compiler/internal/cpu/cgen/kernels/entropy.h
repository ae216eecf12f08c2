// Eight random bytes from the system, so that compiled code needs no state to differ from run to run, or after a fork.
#ifdef NNC_DEVICE
int getentropy(void *data, __SIZE_TYPE__ bytes); // the firmware supplies it
#elif defined(__wasm__)
__attribute__((import_module("nnc"), import_name("getentropy"))) int getentropy(void *data, __SIZE_TYPE__ bytes);
#else
#include <sys/random.h>
#endif

typedef struct {
  int64_t bytes;
} entropy_params;

NNC_INLINE int entropy_tasks(const entropy_params *p, void *const *args, int64_t begin, int64_t end, void *scratch) {
  (void)begin, (void)end, (void)scratch;
  // It waits and retries by itself, and fails only before Linux 3.17.
  if (getentropy(args[0], (uintptr_t)p->bytes) != 0) __builtin_trap();
  return NNC_KERNEL_OK;
}
