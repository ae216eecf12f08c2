// Runs one plan, read from standard input, with each slot in an allocation of exactly its size, and writes the outputs.
// The including file defines the array of kernels.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nnc_runtime.h"

extern NNC_HIDDEN const nnc_functions nnc_runtime;

enum { SLOT_TEMPORARY, SLOT_WEIGHT, SLOT_INPUT, SLOT_OUTPUT };

// Callers' tensors are not aligned to a vector.
enum { OWN_ALIGNMENT = 64, CALLER_ALIGNMENT = 8 };

#if defined(HARNESS_SANITIZED)
#include <sanitizer/asan_interface.h>

static char *reserve(int64_t size, int64_t alignment) {
  int64_t skipped = alignment % OWN_ALIGNMENT;
  void *memory;
  if (posix_memalign(&memory, OWN_ALIGNMENT, skipped + size) != 0) abort();
  ASAN_POISON_MEMORY_REGION(memory, skipped);
  return (char *)memory + skipped;
}
#else
#include <sys/mman.h>

// The memory ends at a page that cannot be touched, which also stops the masked accesses that sanitizers do not see.
static char *reserve(int64_t size, int64_t alignment) {
  const int64_t guard = 1 << 16, usable = (size / guard + 1) * guard;
  char *memory = mmap(0, usable + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || mprotect(memory + guard, usable, PROT_READ | PROT_WRITE) != 0) abort();
  return memory + guard + (usable - size) / alignment * alignment;
}
#endif

// Unwritten memory reads as NaN, so that a result which depends on it is wrong.
static char *allocate(int64_t size, int64_t alignment) { return memset(reserve(size, alignment), 0xff, size); }

// Runs the tasks in three ranges, last first, each with new scratch of exactly the size that the call asked for.
static inline int run_apart(nnc_kernel *kernel, int64_t scratch_size, const int64_t *params, void *const *args, int64_t begin, int64_t end) {
  int status = 0;
  for (int part = 2; part >= 0; part--) {
    int64_t from = begin + (end - begin) * part / 3, to = begin + (end - begin) * (part + 1) / 3;
    if (from < to) status |= kernel(params, args, from, to, allocate(scratch_size, OWN_ALIGNMENT));
  }
  return status;
}

#define APART(name, kernel, scratch_size)                                                                \
  static int name(const int64_t *params, void *const *args, int64_t begin, int64_t end, void *scratch) { \
    return run_apart(kernel, scratch_size, params, args, begin, end);                                    \
  }

static void *read_into(void *memory, int64_t size) {
  if ((int64_t)fread(memory, 1, size, stdin) != size) abort();
  return memory;
}

static int64_t read_word(void) { return *(int64_t *)read_into(&(int64_t){0}, sizeof(int64_t)); }

static int run_plan(nnc_kernel *const *kernels) {
  int64_t threads = read_word(), plan_size = read_word(), slot_count = read_word();
  const int64_t *plan = read_into(allocate(plan_size, OWN_ALIGNMENT), plan_size);
  char *slots[slot_count];
  int64_t kinds[slot_count], sizes[slot_count];
  for (int64_t i = 0; i < slot_count; i++) {
    kinds[i] = read_word();
    sizes[i] = read_word();
    slots[i] = allocate(sizes[i], kinds[i] == SLOT_INPUT || kinds[i] == SLOT_OUTPUT ? CALLER_ALIGNMENT : OWN_ALIGNMENT);
    if (kinds[i] == SLOT_WEIGHT || kinds[i] == SLOT_INPUT) read_into(slots[i], sizes[i]);
  }
  nnc_frame frame = {.table = plan, .kernels = kernels, .slots = slots, .pool = nnc_runtime.create_pool(threads)};
  int status = nnc_runtime.execute(&frame);
  if (frame.pool) nnc_runtime.destroy_pool(frame.pool);
  if (status != NNC_RUN_OK) fprintf(stderr, "call %lld failed with status %d\n", (long long)frame.failed_call, status);
  for (int64_t i = 0; i < slot_count; i++)
    if (kinds[i] == SLOT_OUTPUT) fwrite(slots[i], 1, sizes[i], stdout);
  return status;
}
