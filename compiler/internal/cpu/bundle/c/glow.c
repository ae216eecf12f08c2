// The entry point of a bundle with Glow's ABI. Its two global symbols get the network's names after linking.
#define THREADS @threads

#if THREADS > 1
#include <pthread.h>
#endif

#include "nnc_runtime.h"

extern NNC_HIDDEN const nnc_functions nnc_runtime;

@kernels
@plan
// The numbers are those of nnc_status.
enum { SUCCESS = 0, ERROR_BUFFER = 2, ERROR_WEIGHTS = 3, ERROR_PROCESSOR = 4, ERROR_INDEX = 5, ERROR_VALUE = 7 };

static uint64_t *const runs = @runs;

#if THREADS > 1
// Glow's ABI has no call to end them, so the workers last as long as the process.
static nnc_pool *workers;
static void start_workers(void) { workers = nnc_runtime.create_pool(THREADS); }

static nnc_pool *pool(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_workers);
  return workers;
}
#else
static nnc_pool *pool(void) { return 0; }
#endif

@processor_check
static int is_aligned(const char *area) { return area && (uintptr_t)area % @alignment == 0; }

static int is_own(const char *weights) {
  static const char id[] = "@id";
  return __builtin_memcmp(weights, id, sizeof id - 1) == 0;
}

// Glow's ABI has no call to load weights, so the first call with each area reads them all. An area is known by its
// address and the checksum that it states. A race between threads can only cause another check.
static int is_sound(const char *weights) {
  enum { REMEMBERED = 64 };
  static uint64_t sound[REMEMBERED], count;
  uint64_t mark, known = __atomic_load_n(&count, __ATOMIC_RELAXED);
  __builtin_memcpy(&mark, weights + NNC_WEIGHTS_HEADER - sizeof mark, sizeof mark);
  mark ^= (uintptr_t)weights;
  for (uint64_t i = 0; i < known && i < REMEMBERED; i++)
    if (__atomic_load_n(&sound[i], __ATOMIC_RELAXED) == mark) return 1;
  if (!nnc_is_sound(&nnc_runtime, weights, @constant_bytes)) return 0;
  known = __atomic_load_n(&count, __ATOMIC_RELAXED);
  __atomic_store_n(&sound[known % REMEMBERED], mark, __ATOMIC_RELAXED);
  __atomic_store_n(&count, known + 1, __ATOMIC_RELAXED);
  return 1;
}

int nnc_bundle_entry(char *constant_area, char *mutable_area, char *activations) {
  if (!runs_here()) return ERROR_PROCESSOR;
  if (!is_aligned(constant_area) || !is_aligned(mutable_area) || !is_aligned(activations)) return ERROR_BUFFER;
  if (!is_own(constant_area) || !is_sound(constant_area)) return ERROR_WEIGHTS;
  char *const slots[] = {@slots};
  nnc_frame frame = {.table = plan, .kernels = kernels, .slots = slots, .pool = pool(), .runs = runs};
  const int status = nnc_runtime.execute(&frame);
  return status == NNC_RUN_OK ? SUCCESS : status == NNC_RUN_BAD_INDEX ? ERROR_INDEX : ERROR_VALUE;
}

@config