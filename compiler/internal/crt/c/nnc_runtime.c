// Runs a plan. All state is in the frame, so any number of runs may go on at once.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "nnc_runtime.h"
#include "nnc_pool.h"

typedef struct {
  nnc_frame *frame;
  nnc_pool *pool; // null unless this run holds it
  job job;
} run;

static inline void *locate(const nnc_frame *frame, nnc_address a) { return frame->slots[a.slot] + a.offset; }

// An input's true may be any byte but zero.
static inline _Bool is_set(const nnc_frame *frame, nnc_address a) { return *(const uint8_t *)locate(frame, a) != 0; }

static inline int run_call(run *r, const nnc_call *call, const nnc_address *addresses, const int64_t *params) {
  nnc_frame *frame = r->frame;
  void *args[call->arg_count];
  for (int64_t i = 0; i < call->arg_count; i++) args[i] = locate(frame, addresses[i]);
  job *j = &r->job;
  j->kernel = frame->kernels[call->kernel];
  j->params = params;
  j->args = args;
  j->tasks = call->tasks;
  j->call = call->number;

  int64_t start = NNC_HOSTED && frame->times ? now() : 0;
  int status = NNC_RUN_OK;
  if (NNC_HOSTED && r->pool && call->threads > 1)
    status = run_in_pool(r->pool, j, call->threads < r->pool->size ? (int)call->threads : r->pool->size);
  else if (call->tasks > 0)
    status = run_tasks(j, 0, 0, call->tasks);
  if (NNC_HOSTED && frame->times) frame->times[call->number] += now() - start;
  if (status != NNC_RUN_OK) frame->failed_call = call->number;
  return status;
}

static int run_block(run *r, const int64_t *at, int64_t words);

static int run_loop(run *r, const nnc_loop *loop, const int64_t *body) {
  nnc_frame *frame = r->frame;
  int64_t *counter = locate(frame, loop->counter);
  const int64_t *limit = locate(frame, loop->limit);
  for (*counter = 0; *counter < *limit && is_set(frame, loop->condition); ++*counter) {
    if (__atomic_load_n(&frame->cancelled, __ATOMIC_RELAXED)) return NNC_RUN_CANCELLED;
    int status = run_block(r, body, loop->body_words);
    if (status != NNC_RUN_OK) return status;
  }
  return NNC_RUN_OK;
}

static int run_block(run *r, const int64_t *at, int64_t words) {
  int status = NNC_RUN_OK;
  for (const int64_t *end = at + words; at < end && status == NNC_RUN_OK;) {
    if (*at == NNC_CALL) {
      const nnc_call *call = (const nnc_call *)at;
      const nnc_address *addresses = (const nnc_address *)(call + 1);
      const int64_t *params = (const int64_t *)(addresses + call->arg_count);
      status = run_call(r, call, addresses, params);
      at = params + call->param_count;
    } else if (*at == NNC_IF) {
      const nnc_if *branch = (const nnc_if *)at;
      const int64_t *then = (const int64_t *)(branch + 1), *otherwise = then + branch->then_words;
      status = is_set(r->frame, branch->condition) ? run_block(r, then, branch->then_words) : run_block(r, otherwise, branch->else_words);
      at = otherwise + branch->else_words;
    } else {
      const nnc_loop *loop = (const nnc_loop *)at;
      const int64_t *body = (const int64_t *)(loop + 1);
      status = run_loop(r, loop, body);
      at = body + loop->body_words;
    }
  }
  return status;
}

static int execute(nnc_frame *frame) {
  const nnc_plan_header *header = (const nnc_plan_header *)frame->plan;
  run r = {
      .frame = frame,
      .job = {.scratch = frame->slots[0] + header->scratch_offset, .scratch_stride = header->scratch_stride, .trace = frame->trace},
  };
  // If another run holds the pool then the cores are in use, and this one does best on its own thread.
  if (NNC_HOSTED && frame->pool && !atomic_exchange_explicit(&frame->pool->busy, 1, memory_order_acquire)) r.pool = frame->pool;
  uint64_t mode = get_float_mode();
  _Bool unusual_mode = (mode & ~(uint64_t)FLOAT_STATUS_BITS) != DEFAULT_FLOAT_MODE;
  if (unusual_mode) set_float_mode(DEFAULT_FLOAT_MODE);

  int status = run_block(&r, (const int64_t *)(header + 1), header->words);

  if (unusual_mode) set_float_mode(mode);
  if (r.pool) atomic_store_explicit(&r.pool->busy, 0, memory_order_release);
  return status;
}

NNC_HIDDEN const nnc_functions nnc_runtime = {execute, NNC_HOSTED ? create_pool : 0, NNC_HOSTED ? destroy_pool : 0};
