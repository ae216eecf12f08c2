// A persistent pool of threads that share out the tasks of one kernel call at a time.
//
// Thread i is dealt the i-th contiguous share of the tasks, so consecutive kernels find their data in its cache.
// It takes its share from the front, in shrinking ranges, and then takes what is left of the others from the back.
// The caller waits only for ranges that were taken: a worker that is asleep, descheduled or lost in a fork delays
// nothing.
#ifndef NNC_POOL_H
#define NNC_POOL_H

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "nnc_job.h"
#include "nnc_quota.h"

// Two cache lines, because processors fetch them in pairs.
#define OWN_LINE _Alignas(128)

enum {
  // A share is cut no finer than this, since each range repeats a kernel's set-up.
  PARTS_OF_A_SHARE = 32,
  SPINS_BETWEEN_CLOCKS = 64,
  // Nanoseconds that a thread waits before it offers its core to others, and that a worker waits before it sleeps.
  // Waking one takes tens of microseconds, so it stays up through a run, and for a caller that runs in a loop.
  YIELD_AFTER = 20000,
  SLEEP_BETWEEN_RUNS_AFTER = 200000,
  SLEEP_IN_A_RUN_AFTER = 2000000,
};

// Tasks are dealt in units of 2^shift, so that a range fits one atomic word.
typedef struct {
  uint32_t begin, end;
} range;

typedef struct {
  OWN_LINE _Atomic uint64_t share; // the range that nobody has taken
  OWN_LINE atomic_bool asleep;
  sem_t wake;
  pthread_t thread;
  nnc_pool *pool;
} member;

struct nnc_pool {
  int size; // members[0] is the caller
  pid_t process;
  _Bool frugal; // spinning would use up a cgroup's quota
  atomic_bool closing;
  OWN_LINE atomic_bool busy;

  // These are fixed while any range is unfinished, and a worker reads them only after it has taken one.
  OWN_LINE job job;
  int threads, shift;
  uint32_t least;

  OWN_LINE _Atomic int64_t unfinished;
  atomic_int status;
  member members[];
};

static inline uint64_t pack(range r) { return r.begin == r.end ? 0 : (uint64_t)r.begin << 32 | r.end; }

// Moves two thirds of *left, or all of it if little would remain, into the result.
static inline range cut(range *left, uint32_t least, _Bool from_front) {
  uint32_t kept = (left->end - left->begin) / 3;
  if (kept < least) kept = 0;
  range taken = *left;
  if (from_front)
    left->begin = taken.end = taken.end - kept;
  else
    left->end = taken.begin = taken.begin + kept;
  return taken;
}

static inline _Bool take(member *owner, uint32_t least, _Bool from_front, range *taken) {
  uint64_t word = atomic_load_explicit(&owner->share, memory_order_relaxed);
  while (word != 0) {
    range left = {(uint32_t)(word >> 32), (uint32_t)word};
    *taken = cut(&left, least, from_front);
    if (atomic_compare_exchange_weak_explicit(&owner->share, &word, pack(left), memory_order_acquire,
                                              memory_order_relaxed))
      return 1;
  }
  return 0;
}

// Runs a range that the thread has taken, and then all that it can find.
static void work(nnc_pool *pool, int thread, range r) {
  int64_t finished = 0;
  for (int owner = thread, emptied = 0; emptied < pool->threads;) {
    int64_t end = (int64_t)r.end << pool->shift;
    if (end > pool->job.tasks) end = pool->job.tasks;
    int status = run_tasks(&pool->job, thread, (int64_t)r.begin << pool->shift, end);
    if (status != NNC_RUN_OK) atomic_store_explicit(&pool->status, status, memory_order_relaxed);
    finished += r.end - r.begin;
    while (emptied < pool->threads && !take(&pool->members[owner], pool->least, owner == thread, &r)) {
      emptied++;
      owner = owner + 1 == pool->threads ? 0 : owner + 1;
    }
  }
  atomic_fetch_sub_explicit(&pool->unfinished, finished, memory_order_release);
}

typedef struct {
  int64_t spins, since, waited;
} patience;

static inline void wait_a_little(patience *p) {
  relax();
  if (++p->spins % SPINS_BETWEEN_CLOCKS != 0) return;
  if (p->since == 0) p->since = now();
  p->waited = now() - p->since;
  if (p->waited > YIELD_AFTER) sched_yield();
}

static inline int64_t sleep_after(nnc_pool *pool) {
  if (pool->frugal) return YIELD_AFTER;
  return atomic_load_explicit(&pool->busy, memory_order_relaxed) ? SLEEP_IN_A_RUN_AFTER : SLEEP_BETWEEN_RUNS_AFTER;
}

static void *serve(void *arg) {
  member *self = arg;
  nnc_pool *pool = self->pool;
  set_float_mode(DEFAULT_FLOAT_MODE);
  patience p = {0};
  while (!atomic_load_explicit(&pool->closing, memory_order_relaxed)) {
    range r;
    if (take(self, 1, 1, &r)) {
      work(pool, (int)(self - pool->members), r);
      p = (patience){0};
    } else if (p.waited > YIELD_AFTER && p.waited > sleep_after(pool)) {
      // A call that is dealt just now may miss this flag. It then runs without this worker, and the next one wakes it.
      atomic_store(&self->asleep, 1);
      sem_wait(&self->wake);
      p = (patience){0};
    } else {
      wait_a_little(&p);
    }
  }
  return NULL;
}

// There must be at least as many tasks as threads, and the caller must hold the pool.
static int run_in_pool(nnc_pool *pool, const job *j, int threads) {
  int shift = 0;
  while (j->tasks >> shift > INT32_MAX) shift++;
  int64_t units = ((j->tasks - 1) >> shift) + 1;
  pool->job = *j;
  pool->threads = threads;
  pool->shift = shift;
  pool->least = (uint32_t)(units / (threads * PARTS_OF_A_SHARE)) + 1;
  atomic_store_explicit(&pool->status, NNC_RUN_OK, memory_order_relaxed);
  atomic_store_explicit(&pool->unfinished, units, memory_order_relaxed);

  range first = {0, 0};
  for (int i = threads - 1; i >= 0; i--) {
    range share = {(uint32_t)((units * i + threads - 1) / threads),
                   (uint32_t)((units * (i + 1) + threads - 1) / threads)};
    if (i == 0) first = cut(&share, pool->least, 1);
    atomic_store_explicit(&pool->members[i].share, pack(share), memory_order_release);
  }
  for (member *m = pool->members + 1; m < pool->members + threads; m++)
    if (atomic_load_explicit(&m->asleep, memory_order_relaxed) && atomic_exchange(&m->asleep, 0)) sem_post(&m->wake);

  work(pool, 0, first);
  for (patience p = {0}; atomic_load_explicit(&pool->unfinished, memory_order_acquire) != 0;) wait_a_little(&p);
  return atomic_load_explicit(&pool->status, memory_order_relaxed);
}

static nnc_pool *create_pool(int threads) {
  int cores = allowed_cores();
  double quota = quota_cores("/proc/self/cgroup", "/proc/self/mountinfo");
  if (threads <= 0) threads = default_threads(cores, quota);
  if (threads > cores) threads = cores;
  if (threads <= 1) return NULL;

  size_t bytes = sizeof(nnc_pool) + (size_t)threads * sizeof(member);
  nnc_pool *pool = aligned_alloc(_Alignof(nnc_pool), bytes);
  if (!pool) return NULL;
  memset(pool, 0, bytes);
  pool->process = getpid();
  pool->frugal = quota > 0 && threads > quota;

  // Workers inherit a mask that leaves the host's signals to the host's own threads.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (pool->size = 1; pool->size < threads; pool->size++) {
    member *m = &pool->members[pool->size];
    m->pool = pool;
    if (sem_init(&m->wake, 0, 0) != 0 || pthread_create(&m->thread, NULL, serve, m) != 0) break;
    pthread_setname_np(m->thread, "nnc worker");
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return pool;
}

static void destroy_pool(nnc_pool *pool) {
  if (!pool) return;
  atomic_store(&pool->closing, 1);
  if (pool->process == getpid()) {
    for (member *m = pool->members + 1; m < pool->members + pool->size; m++) {
      sem_post(&m->wake);
      pthread_join(m->thread, NULL);
      sem_destroy(&m->wake);
    }
  }
  free(pool);
}

#endif
