// What the runtime needs from the processor and the system.
#ifndef NNC_MACHINE_H
#define NNC_MACHINE_H

#include <stddef.h>
#include <stdint.h>

// With 0 here the runtime has neither threads nor a clock, and so calls nothing in the system.
#if defined(__wasm__)
#define NNC_HOSTED 0
#elif !defined(NNC_HOSTED)
#define NNC_HOSTED 1
#endif

// Kernels run in the IEEE default mode, whatever the caller's: rounding to nearest, denormals kept, no traps.
#if defined(__x86_64__)
enum { DEFAULT_FLOAT_MODE = 0x1f80, FLOAT_STATUS_BITS = 0x3f };
static inline uint64_t get_float_mode(void) { return __builtin_ia32_stmxcsr(); }
static inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
static inline void relax(void) { __builtin_ia32_pause(); }
static inline uint64_t take_number(uint64_t *next) { return __atomic_fetch_add(next, 1, __ATOMIC_RELAXED); }
#elif defined(__aarch64__)
enum { DEFAULT_FLOAT_MODE = 0, FLOAT_STATUS_BITS = 0 };
static inline uint64_t get_float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static inline void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
static inline void relax(void) { __asm__ volatile("isb"); }
// The builtin would call a support routine that needs the system's getauxval, which a bare bundle must do without.
static inline uint64_t take_number(uint64_t *next) {
  uint64_t taken, following;
  uint32_t failed;
  __asm__ volatile("1: ldxr %0, %3\n\tadd %1, %0, #1\n\tstxr %w2, %1, %3\n\tcbnz %w2, 1b"
                   : "=&r"(taken), "=&r"(following), "=&r"(failed), "+Q"(*next));
  return taken;
}
#elif defined(__wasm__)
enum { DEFAULT_FLOAT_MODE = 0, FLOAT_STATUS_BITS = 0 };
static inline uint64_t get_float_mode(void) { return DEFAULT_FLOAT_MODE; }
static inline void set_float_mode(uint64_t mode) { (void)mode; }
static inline uint64_t take_number(uint64_t *next) { return (*next)++; }
#else
#error "nnc's runtime is written for x86-64, AArch64 and WebAssembly"
#endif

#if NNC_HOSTED
#include <sched.h>
#include <time.h>
#include <unistd.h>

static inline int64_t now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

// It lags by up to a few milliseconds, and is several times as quick to read.
static inline int64_t roughly_now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &t);
  return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

static int allowed_cores(void) {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : (int)sysconf(_SC_NPROCESSORS_ONLN);
}
#else
static inline int64_t now(void) { return 0; }
static inline int64_t roughly_now(void) { return 0; }
#endif

#endif
