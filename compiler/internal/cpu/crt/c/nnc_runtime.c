// Runs a table of calls. All state is in the frame, so any number of runs may go on at once.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "nnc_runtime.h"
#include "nnc_checksum.h"
#include "nnc_job.h"

#if NNC_HOSTED
#include "nnc_pool.h"
#endif

typedef struct {
  nnc_frame *frame;
  nnc_pool *pool; // null unless this run holds it
  job job;
  int64_t pause_at;       // a time, or 0 for never
  const int64_t *seeking; // where a run that resumes had paused, until it gets there
} run;

// A run pauses after a call or a trip of a loop, so it always gets further. All its other state is in the arena.
static inline int pause_if_due(run *r, const int64_t *place) {
  if (!NNC_HOSTED || !r->pause_at || roughly_now() < r->pause_at) return NNC_RUN_OK;
  r->frame->paused_at = place;
  return NNC_RUN_PAUSED;
}

static inline _Bool is_seeking(const run *r) { return NNC_HOSTED && r->seeking; }

static inline char *locate(const nnc_frame *frame, nnc_address a) { return frame->slots[a.slot] + a.offset; }

// An input's true may be any byte but zero.
static inline _Bool is_set(const nnc_frame *frame, nnc_address a) { return *(const uint8_t *)locate(frame, a) != 0; }

static inline const nnc_address *addresses_of(const nnc_call *call) { return (const nnc_address *)(call + 1); }
static inline const int64_t *params_of(const nnc_call *call) {
  return (const int64_t *)(addresses_of(call) + call->arg_count);
}
static inline const int64_t *end_of(const nnc_call *call) { return params_of(call) + call->param_count; }

// Outside bands, the turn is 0.
static int run_call(run *r, const nnc_call *call, int64_t turn) {
  nnc_frame *frame = r->frame;
  const nnc_table_header *header = (const nnc_table_header *)frame->table;
  void *args[call->arg_count + 2];
  for (int64_t i = 0; i < call->arg_count; i++)
    args[i] = locate(frame, addresses_of(call)[i]) + (turn ? turn * end_of(call)[i] : 0);
  args[call->arg_count] = &frame->run_number;
  args[call->arg_count + 1] = frame->runs;
  job *j = &r->job;
  j->kernel = frame->kernels[call->kernel];
  j->params = params_of(call);
  j->args = args;
  j->tasks = call->tasks;
  j->call = call->number;
  j->scratch = call->scratch_stride ? args[call->arg_count - 1] : frame->slots[0] + header->scratch_offset;
  j->scratch_stride = call->scratch_stride ? call->scratch_stride : header->scratch_stride;

  int64_t start = NNC_HOSTED && frame->times ? now() : 0;
  int status = NNC_RUN_OK;
#if NNC_HOSTED
  if (r->pool && call->threads > 1)
    status = run_in_pool(r->pool, j, call->threads < r->pool->size ? (int)call->threads : r->pool->size);
  else
#endif
  if (call->tasks > 0) status = run_tasks(j, 0, 0, call->tasks);
  if (NNC_HOSTED && frame->times) frame->times[call->number] += now() - start;
  if (status != NNC_RUN_OK) frame->failed_call = call->number;
  return status;
}

// A run does not pause among bands, which would need a place to keep the trip.
static int run_bands(run *r, const nnc_bands *bands) {
  const int64_t *body = (const int64_t *)(bands + 1);
  for (int64_t trip = 0; trip < bands->trips; trip++) {
    for (const int64_t *at = body; at < body + bands->body_words;) {
      const nnc_turns *turns = (const nnc_turns *)at;
      const nnc_call *call = (const nnc_call *)(turns + 1);
      at = end_of(call) + call->arg_count;
      if (trip < turns->first || trip > turns->last) continue;
      const uint32_t since = (uint32_t)(trip - turns->first), period = (uint32_t)turns->period;
      const int status = since % period ? NNC_RUN_OK : run_call(r, call, since / period);
      if (status != NNC_RUN_OK) return status;
    }
  }
  return NNC_RUN_OK;
}

static int run_block(run *r, const int64_t *at, int64_t words);

static int run_loop(run *r, const nnc_loop *loop, const int64_t *body) {
  nnc_frame *frame = r->frame;
  int64_t *counter = (int64_t *)locate(frame, loop->counter);
  const int64_t *limit = (const int64_t *)locate(frame, loop->limit);
  if (!is_seeking(r))
    *counter = 0;
  else if (r->seeking == &loop->opcode)
    r->seeking = NULL;
  while (is_seeking(r) || (*counter < *limit && is_set(frame, loop->condition))) {
    if (__atomic_load_n(&frame->cancelled, __ATOMIC_RELAXED)) return NNC_RUN_CANCELLED;
    int status = run_block(r, body, loop->body_words);
    if (status != NNC_RUN_OK) return status;
    ++*counter;
    if (pause_if_due(r, &loop->opcode)) return NNC_RUN_PAUSED;
  }
  return NNC_RUN_OK;
}

static int run_block(run *r, const int64_t *at, int64_t words) {
  int status = NNC_RUN_OK;
  for (const int64_t *end = at + words, *next; at < end && status == NNC_RUN_OK; at = next) {
    if (*at == NNC_CALL || *at == NNC_BANDS) {
      const nnc_call *call = (const nnc_call *)at;
      const nnc_bands *bands = (const nnc_bands *)at;
      next = *at == NNC_CALL ? end_of(call) : (const int64_t *)(bands + 1) + bands->body_words;
      if (!is_seeking(r)) {
        status = *at == NNC_CALL ? run_call(r, call, 0) : run_bands(r, bands);
        if (status == NNC_RUN_OK) status = pause_if_due(r, at);
      } else if (r->seeking == at) {
        r->seeking = NULL;
      }
    } else if (*at == NNC_IF) {
      const nnc_if *branch = (const nnc_if *)at;
      const int64_t *then = (const int64_t *)(branch + 1), *otherwise = then + branch->then_words;
      next = otherwise + branch->else_words;
      if (is_seeking(r) && r->seeking >= next) continue;
      // By the time that a run resumes, the condition's memory may hold something else.
      _Bool holds = is_seeking(r) ? r->seeking < otherwise : is_set(r->frame, branch->condition);
      status = holds ? run_block(r, then, branch->then_words) : run_block(r, otherwise, branch->else_words);
    } else {
      const nnc_loop *loop = (const nnc_loop *)at;
      const int64_t *body = (const int64_t *)(loop + 1);
      next = body + loop->body_words;
      if (!is_seeking(r) || r->seeking < next) status = run_loop(r, loop, body);
    }
  }
  return status;
}

static int run_from(nnc_frame *frame, const int64_t *place) {
  const nnc_table_header *header = (const nnc_table_header *)frame->table;
  run r = {
      .frame = frame,
      .pause_at = NNC_HOSTED && frame->pause_after ? roughly_now() + frame->pause_after : 0,
      .seeking = place,
      .job.trace = frame->trace,
  };
#if NNC_HOSTED
  // If another run holds the pool then the cores are in use, and this one does best on its own thread.
  if (frame->pool && !atomic_exchange_explicit(&frame->pool->busy, 1, memory_order_acquire)) r.pool = frame->pool;
#endif
  uint64_t mode = get_float_mode();
  _Bool unusual_mode = (mode & ~(uint64_t)FLOAT_STATUS_BITS) != DEFAULT_FLOAT_MODE;
  if (unusual_mode) set_float_mode(DEFAULT_FLOAT_MODE);

  int status = run_block(&r, (const int64_t *)(header + 1), header->words);

  if (unusual_mode) set_float_mode(mode);
#if NNC_HOSTED
  if (r.pool) atomic_store_explicit(&r.pool->busy, 0, memory_order_release);
#endif
  return status;
}

static int execute(nnc_frame *frame) {
  frame->run_number = frame->runs ? take_number(frame->runs) : 0;
  return run_from(frame, NULL);
}

#if NNC_HOSTED
static int resume(nnc_frame *frame) { return run_from(frame, frame->paused_at); }

NNC_HIDDEN const nnc_functions nnc_runtime = {execute, create_pool, destroy_pool, resume, checksum};
#else
NNC_HIDDEN const nnc_functions nnc_runtime = {.execute = execute, .checksum = checksum};
#endif
