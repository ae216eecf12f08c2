// Runs one plan, read from standard input, with each slot in an allocation of exactly its size, and writes the outputs.
// The including file defines the array of kernels.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nnc_runtime.h"

#if defined(HARNESS_SANITIZED)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#endif

extern NNC_HIDDEN const nnc_functions nnc_runtime;

enum { SLOT_TEMPORARY, SLOT_WEIGHT, SLOT_INPUT, SLOT_OUTPUT };

// Unwritten memory reads as NaN, so that a result which depends on it is wrong.
static char *allocate(int64_t size) {
  void *memory;
  if (posix_memalign(&memory, 64, size) != 0) abort();
  return memset(memory, 0xff, size);
}

// Callers' tensors are not aligned to a vector.
static char *allocate_unaligned(int64_t size) {
  char *memory = allocate(size + 8);
  ASAN_POISON_MEMORY_REGION(memory, 8);
  return memory + 8;
}

// Runs the tasks in three ranges, last first, each with new scratch of exactly the size that the call asked for.
static inline int run_apart(nnc_kernel *kernel, int64_t scratch_size, const int64_t *params, void *const *args, int64_t begin, int64_t end) {
  int status = 0;
  for (int part = 2; part >= 0; part--) {
    int64_t from = begin + (end - begin) * part / 3, to = begin + (end - begin) * (part + 1) / 3;
    char *scratch = allocate(scratch_size);
    if (from < to) status |= kernel(params, args, from, to, scratch);
    free(scratch);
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
  const int64_t *plan = read_into(allocate(plan_size), plan_size);
  char *slots[slot_count];
  int64_t kinds[slot_count], sizes[slot_count];
  for (int64_t i = 0; i < slot_count; i++) {
    kinds[i] = read_word();
    sizes[i] = read_word();
    slots[i] = kinds[i] == SLOT_INPUT || kinds[i] == SLOT_OUTPUT ? allocate_unaligned(sizes[i]) : allocate(sizes[i]);
    if (kinds[i] == SLOT_WEIGHT || kinds[i] == SLOT_INPUT) read_into(slots[i], sizes[i]);
  }
  nnc_frame frame = {.plan = plan, .kernels = kernels, .slots = slots, .pool = nnc_runtime.create_pool(threads)};
  int status = nnc_runtime.execute(&frame);
  if (frame.pool) nnc_runtime.destroy_pool(frame.pool);
  if (status != NNC_RUN_OK) fprintf(stderr, "call %lld failed with status %d\n", (long long)frame.failed_call, status);
  for (int64_t i = 0; i < slot_count; i++)
    if (kinds[i] == SLOT_OUTPUT) fwrite(slots[i], 1, sizes[i], stdout);
  return status;
}
