// The interface of nnc's runtime, which runs a plan's table of kernel calls. nnc_plans.h chooses the plan.
// Go and Python mirror the frame, and saved folders fix it, so it may only grow at its end. A table is read only by the
// runtime that it was saved with.
#ifndef NNC_RUNTIME_H
#define NNC_RUNTIME_H

#include <stdint.h>

#define NNC_HIDDEN __attribute__((visibility("hidden")))

// Runs tasks begin to end-1, and returns one of the statuses below.
// After the operands, args points to the run's number.
typedef int nnc_kernel(const int64_t *params, void *const *args, int64_t begin, int64_t end, void *scratch);

typedef struct nnc_pool nnc_pool;

// A table is a list of int64_t words: the header, and then instructions, each followed by what it counts.
typedef struct {
  int64_t words;          // of the instructions
  int64_t scratch_offset; // in the arena, for the calls that have none of their own
  int64_t scratch_stride; // from one thread's scratch to the next
} nnc_table_header;

typedef struct {
  int64_t slot, offset;
} nnc_address;

enum { NNC_CALL, NNC_IF, NNC_LOOP, NNC_BANDS };

typedef struct {
  int64_t opcode, number, kernel, tasks, threads, arg_count, param_count;
  int64_t scratch_stride; // if it is not 0, the last argument is the call's own scratch
} nnc_call;

// The body is turns. Each is followed by a call, and then by a word for each argument: the bytes by which that moves
// from one turn to the next.
typedef struct {
  int64_t opcode, trips, body_words;
} nnc_bands;

// A call runs in the trips from first to last, period apart.
typedef struct {
  int64_t first, last, period;
} nnc_turns;

typedef struct {
  int64_t opcode;
  nnc_address condition;
  int64_t then_words, else_words;
} nnc_if;

typedef struct {
  int64_t opcode;
  nnc_address counter, limit, condition;
  int64_t body_words;
} nnc_loop;

// One thread's work on one range of a call's tasks, in nanoseconds of CLOCK_MONOTONIC.
typedef struct {
  int64_t call, thread, start, end;
} nnc_span;

typedef struct {
  int64_t capacity, count; // the count goes on past the capacity
  nnc_span spans[];
} nnc_trace;

// Everything that one run touches.
typedef struct {
  const int64_t *table;
  nnc_kernel *const *kernels;
  char *const *slots; // the arena, the inputs, the outputs, and the segments of weights
  nnc_pool *pool;     // may be null
  int64_t *times;     // if not null, each call adds its nanoseconds at its number
  nnc_trace *trace;   // may be null
  int64_t cancelled;  // another thread may set it to end a loop
  int64_t failed_call;
  int64_t pause_after;      // if not 0, the nanoseconds after which a run pauses, so that its caller may end it
  const int64_t *paused_at; // in the table
  uint64_t *runs;           // counts them, and the model's state follows it; null if nothing needs either
  uint64_t run_number;
} nnc_frame;

enum { NNC_RUN_OK, NNC_RUN_BAD_INDEX, NNC_RUN_CANCELLED, NNC_RUN_ZERO_DIVISOR, NNC_RUN_BAD_LENGTH };
enum { NNC_RUN_PAUSED = -1 };

// Saved weights begin with a header: their ID, and in its last 8 bytes the checksum of all that follows.
enum { NNC_WEIGHTS_HEADER = 64, NNC_CHECKSUM_BLOCK = 256 << 10 };

typedef struct {
  int (*execute)(nnc_frame *);
  // Zero asks for all cores. The caller is one of the threads; the result is null if it would be the only one.
  nnc_pool *(*create_pool)(int threads);
  void (*destroy_pool)(nnc_pool *);

  // Folders of format 1 lack the rest, and their runs never pause.
  int (*resume)(nnc_frame *); // goes on with a run that has paused
  // The part of data's checksum that is due to the bytes from begin, where a block starts, to end. The parts add up.
  uint64_t (*checksum)(const void *data, uint64_t begin, uint64_t end);
} nnc_functions;

static inline _Bool nnc_is_sound(const nnc_functions *runtime, const void *weights, uint64_t bytes) {
  const char *contents = (const char *)weights + NNC_WEIGHTS_HEADER;
  uint64_t sum = runtime->checksum(contents, 0, bytes - NNC_WEIGHTS_HEADER);
  return __builtin_memcmp(contents - sizeof sum, &sum, sizeof sum) == 0;
}

typedef struct nnc_plan nnc_plan;
typedef struct nnc_chooser nnc_chooser;

// What a library offers to Go and Python.
typedef struct {
  const nnc_functions *functions;
  nnc_kernel *const *kernels;
  const int64_t *const *tables;
  int (*runs_here)(void);

  // Folders of format 1 lack the rest.
  const nnc_chooser *chooser;
  const nnc_plan *plans;
} nnc_exports;

#endif
