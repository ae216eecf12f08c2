// Reads one plan from standard input and hands it to nnc's runtime, with each tensor and segment in an allocation of
// exactly its size. The including file defines the arrays of kernels. See harness_test.go.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nnc_plans.h"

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

static const int64_t *scratch_sizes; // of each call

// Runs the tasks in three ranges, last first, each with new scratch of exactly the size that the call asked for.
static inline int run_apart(nnc_kernel *kernel, int call, const int64_t *params, void *const *args, int64_t begin,
                            int64_t end) {
  int status = 0;
  for (int part = 2; part >= 0; part--) {
    int64_t from = begin + (end - begin) * part / 3, to = begin + (end - begin) * (part + 1) / 3;
    if (from < to) status |= kernel(params, args, from, to, allocate(scratch_sizes[call], OWN_ALIGNMENT));
  }
  return status;
}

#define APART(name, kernel, call)                                                                        \
  static int name(const int64_t *params, void *const *args, int64_t begin, int64_t end, void *scratch) { \
    return run_apart(kernel, call, params, args, begin, end);                                            \
  }

static void *read_into(void *memory, int64_t size) {
  if ((int64_t)fread(memory, 1, size, stdin) != size) abort();
  return memory;
}

static int64_t read_word(void) { return *(int64_t *)read_into(&(int64_t){0}, sizeof(int64_t)); }

static int64_t *read_words(void) {
  const int64_t bytes = read_word();
  return read_into(allocate(bytes, OWN_ALIGNMENT), bytes);
}

static char *read_memory(int64_t alignment) {
  const int64_t size = read_word(), has_contents = read_word();
  char *memory = allocate(size, alignment);
  return has_contents ? read_into(memory, size) : memory;
}

// Writes a byte for each list of input types, which is 1 if the runtime takes the plan for it.
static int choose(nnc_run *run) {
  for (int64_t lists = read_word(); lists > 0; lists--) {
    run->input_types = read_words();
    putchar(nnc_plans.start(run) == NNC_RUN_NEEDS_MEMORY);
  }
  return 0;
}

// Writes the outputs' types and then their contents. Their sizes and the arena's are those that the runtime asks for.
static int compute(nnc_run *run, nnc_plan *plan) {
  const nnc_terms *terms = (const nnc_terms *)plan->terms;
  const int64_t threads = read_word(), input_count = read_word(), output_count = terms->tensor_count - input_count;
  const int64_t *element_sizes = read_words();
  scratch_sizes = read_words();
  run->input_types = read_words();
  char *tensors[terms->tensor_count], **outputs = tensors + input_count;
  int64_t segments[terms->segment_count + 1], sizes[output_count + 1];
  for (int64_t i = 0; i < input_count; i++) tensors[i] = read_memory(CALLER_ALIGNMENT);
  for (int64_t i = 0; i < terms->segment_count; i++) segments[i] = (intptr_t)read_memory(OWN_ALIGNMENT);
  run->tensors = tensors;
  plan->segments = segments;

  int status = nnc_plans.start(run);
  if (status == NNC_RUN_NEEDS_MEMORY) {
    const int64_t *type = run->output_types;
    for (int64_t i = 0; i < output_count; i++, type += 2 + type[1]) {
      sizes[i] = element_sizes[i];
      for (int64_t axis = 0; axis < type[1]; axis++) sizes[i] *= type[2 + axis];
      outputs[i] = allocate(sizes[i], CALLER_ALIGNMENT);
    }
    run->has_outputs = 1;
    run->arena = allocate(run->arena_bytes = run->wanted_bytes, OWN_ALIGNMENT);
    run->frame.pool = nnc_runtime.create_pool(threads);
    status = nnc_plans.proceed(run);
    if (run->frame.pool) nnc_runtime.destroy_pool(run->frame.pool);
  }
  if (status != NNC_RUN_OK) {
    fprintf(stderr, "the run ended with status %d; its failed call is %lld\n", status,
            (long long)run->frame.failed_call);
    return 1;
  }
  fwrite(run->output_types, sizeof(int64_t), run->output_words, stdout);
  for (int64_t i = 0; i < output_count; i++) fwrite(outputs[i], 1, sizes[i], stdout);
  return 0;
}

static int serve(const char *mode, nnc_kernel *const *kernels, nnc_kernel *const *wrappers) {
  nnc_plan plan = {.kernels = strcmp(mode, "apart") == 0 ? wrappers : kernels};
  plan.terms = read_words();
  plan.table = read_words();
  nnc_run run = {.runtime = &nnc_runtime, .plans = &plan, .plan_count = 1, .arena_bytes = -1};
  run.output_types =
      (int64_t *)allocate(sizeof(int64_t) * ((const nnc_terms *)plan.terms)->output_types.count, OWN_ALIGNMENT);
  return strcmp(mode, "choose") == 0 ? choose(&run) : compute(&run, &plan);
}
