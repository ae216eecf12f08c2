// What every kernel builds on: integer helpers and the vector type of the target.
#ifndef NNC_H
#define NNC_H

#include <stdint.h>

// Kernels are written once, on run-time extents. Forced inlining turns those into constants where a site is baked in.
#define NNC_INLINE static inline __attribute__((always_inline))
// For loops over registers, whose count is a constant.
#if defined(__clang__)
#define NNC_UNROLL _Pragma("clang loop unroll(full)")
#define NNC_ROLLED _Pragma("clang loop unroll(disable)")
#else
#define NNC_UNROLL _Pragma("GCC unroll 64")
#define NNC_ROLLED _Pragma("GCC unroll 1")
#endif

#define NNC_KERNEL(name)                                                                                     \
  __attribute__((visibility("hidden"))) int name(__attribute__((unused)) const int64_t *params, void *const *args, \
                                                 int64_t begin, int64_t end, void *scratch)

enum { NNC_KERNEL_OK = 0, NNC_KERNEL_BAD_INDEX = 1 };

NNC_INLINE int64_t imin(int64_t a, int64_t b) { return a < b ? a : b; }
NNC_INLINE int64_t imax(int64_t a, int64_t b) { return a > b ? a : b; }
NNC_INLINE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

#include "simd.h"

#endif
