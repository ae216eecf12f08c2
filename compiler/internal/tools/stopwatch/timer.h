// The stopwatch's child. It times two saved models in turn, on the same arena, threads, inputs and outputs.
// Its job comes on standard input and its answer goes to standard output, as 64-bit words and as byte strings that
// follow their length. block.go has the other end of both.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>

#include "nnc_runtime.h"

enum { FAILED = 1, FAULTED = 2 }; // exit statuses
enum { HUGE_PAGE = 2 << 20, HUGE_FROM = 256 << 10 };

typedef struct {
  int64_t limit; // nanoseconds, for the whole block
  int64_t threads, first_side, checks;
  int64_t least_pairs, most_pairs, duration, per_call;
  int64_t arena_bytes, input_count, output_count;
} job;

typedef struct {
  const nnc_exports *exports;
  int64_t calls, threads;
  char **slots;
} model;

static job wanted;
static model models[2];
static const nnc_functions *runtime;
static nnc_pool *pool;
static uint64_t runs;

static _Noreturn void fail(const char *reason) {
  fprintf(stderr, "%s\n", reason);
  exit(FAILED);
}

// Memory is placed as a loaded model's is, so that the times are those of real use.
static void *allocate(size_t bytes) {
  const size_t rounded = (bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
  const size_t mapped = bytes >= HUGE_FROM ? rounded + HUGE_PAGE : bytes + 1;
  char *block = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) fail("cannot get the memory to time the model");
  if (bytes < HUGE_FROM) return block;
  block += -(uintptr_t)block % HUGE_PAGE;
  madvise(block, rounded, MADV_HUGEPAGE);
  return block;
}

static void take(FILE *file, void *data, size_t bytes) {
  if (fread(data, 1, bytes, file) != bytes) fail("the stopwatch's input is cut short");
}

static int64_t take_word(void) {
  int64_t word;
  take(stdin, &word, sizeof word);
  return word;
}

// A zero follows the bytes, so they may be text.
static char *take_bytes(void) {
  const int64_t bytes = take_word();
  char *data = allocate(bytes + 1);
  take(stdin, data, bytes);
  return data;
}

static void load(model *m, char *const *shared_slots, int64_t shared_count) {
  void *library = dlopen(take_bytes(), RTLD_NOW | RTLD_LOCAL);
  if (library) m->exports = dlsym(library, take_bytes());
  if (!m->exports) fail(dlerror());

  FILE *file = fopen(take_bytes(), "rb");
  if (!file) fail("cannot open the weights to time the model");
  const int64_t weight_bytes = take_word();
  char *weights = allocate(weight_bytes);
  take(file, weights, weight_bytes);
  fclose(file);

  m->calls = take_word();
  m->threads = take_word();
  const int64_t segments = take_word();
  m->slots = allocate((shared_count + segments) * sizeof *m->slots);
  memcpy(m->slots, shared_slots, shared_count * sizeof *m->slots);
  for (int64_t i = 0; i < segments; i++) m->slots[shared_count + i] = weights + take_word();
}

static void run(int side, int64_t *times) {
  const model *m = &models[side];
  nnc_frame frame = {.table = m->exports->tables[0], .kernels = m->exports->kernels, .slots = m->slots, .runs = &runs};
  frame.pool = m->threads > 1 ? pool : NULL;
  frame.times = times;
  const int status = runtime->execute(&frame);
  if (status == NNC_RUN_OK) return;
  fprintf(stderr, "%d %d %d\n", side, (int)frame.failed_call, status);
  exit(FAULTED);
}

// The second model runs first, so that it cannot pass on what the first left behind.
static void give_outputs(char *const *outputs, const int64_t *bytes) {
  for (int side = 1; side >= 0; side--) {
    run(side, NULL);
    for (int64_t i = 0; i < wanted.output_count; i++) {
      fwrite(outputs[i], 1, bytes[i], stdout);
      memset(outputs[i], 0, bytes[i]);
    }
  }
}

static int64_t now(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

// A run's record is the time that it was kept off its core, and then that of each call or of the whole.
static int64_t record_words(int side) { return 1 + (wanted.per_call ? models[side].calls : 1); }

static void time_run(int side, int64_t *record) {
  memset(record, 0, record_words(side) * sizeof *record); // so that no page is first touched during the run
  const int64_t computed = now(CLOCK_THREAD_CPUTIME_ID), start = now(CLOCK_MONOTONIC);
  run(side, wanted.per_call ? record + 1 : NULL);
  const int64_t elapsed = now(CLOCK_MONOTONIC) - start;
  record[0] = elapsed - (now(CLOCK_THREAD_CPUTIME_ID) - computed);
  if (!wanted.per_call) record[1] = elapsed;
}

// Nothing is written until the end, or the parent would wake and take a core.
static void give_times(void) {
  const int64_t pair_words = record_words(0) + record_words(1);
  int64_t *records = allocate(wanted.most_pairs * pair_words * sizeof *records), pairs = 0;
  const int64_t end = now(CLOCK_MONOTONIC) + wanted.duration;
  for (int last = -1; pairs < wanted.least_pairs || (pairs < wanted.most_pairs && now(CLOCK_MONOTONIC) < end); pairs++)
    for (int turn = 0; turn < 2; turn++) {
      const int side = (wanted.first_side + pairs + turn) % 2;
      // A timed run follows a run of the same model, so its weights are as cold as in real use and no colder.
      if (side != last) run(side, NULL);
      time_run(side, records + pairs * pair_words + side * record_words(0));
      last = side;
    }
  fwrite(records, sizeof *records, pairs * pair_words, stdout);
}

// The child keeps its own deadline, so it also ends if its parent was killed. A crash leaves no core file.
static void limit_self(void) {
  const int64_t microseconds = wanted.limit / 1000 + 1;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  signal(SIGALRM, SIG_DFL);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {microseconds / 1000000, microseconds % 1000000}}, NULL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

int main(void) {
  take(stdin, &wanted, sizeof wanted);
  limit_self();
  const int64_t slot_count = 1 + wanted.input_count + wanted.output_count;
  char **slots = allocate(slot_count * sizeof *slots), **outputs = slots + 1 + wanted.input_count;
  int64_t *output_bytes = allocate(wanted.output_count * sizeof *output_bytes);
  slots[0] = allocate(wanted.arena_bytes);
  for (int64_t i = 0; i < wanted.input_count; i++) slots[1 + i] = take_bytes();
  for (int64_t i = 0; i < wanted.output_count; i++) outputs[i] = allocate(output_bytes[i] = take_word());
  load(&models[wanted.first_side], slots, slot_count);
  load(&models[1 - wanted.first_side], slots, slot_count);

  runtime = models[0].exports->functions;
  if (models[0].threads > 1 || models[1].threads > 1) pool = runtime->create_pool(wanted.threads);
  if (wanted.checks) give_outputs(outputs, output_bytes);
  give_times();
  if (fflush(stdout) != 0 || ferror(stdout)) fail("the stopwatch cannot answer");
  return 0;
}
