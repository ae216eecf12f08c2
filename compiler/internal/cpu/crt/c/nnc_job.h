// One call of a kernel, and how a thread runs a range of its tasks.
#ifndef NNC_JOB_H
#define NNC_JOB_H

#include "nnc_machine.h"
#include "nnc_runtime.h"

typedef struct {
  nnc_kernel *kernel;
  const int64_t *params;
  void *const *args;
  int64_t tasks;
  char *scratch;
  int64_t scratch_stride;
  nnc_trace *trace;
  int64_t call;
} job;

static __attribute__((noinline)) int run_traced(const job *j, int thread, int64_t begin, int64_t end, char *scratch) {
  int64_t start = now();
  int status = j->kernel(j->params, j->args, begin, end, scratch);
  int64_t at = __atomic_fetch_add(&j->trace->count, 1, __ATOMIC_RELAXED);
  if (at < j->trace->capacity) j->trace->spans[at] = (nnc_span){j->call, thread, start, now()};
  return status;
}

static inline int run_tasks(const job *j, int thread, int64_t begin, int64_t end) {
  char *scratch = j->scratch + thread * j->scratch_stride;
  if (NNC_HOSTED && j->trace) return run_traced(j, thread, begin, end, scratch);
  return j->kernel(j->params, j->args, begin, end, scratch);
}

#endif
