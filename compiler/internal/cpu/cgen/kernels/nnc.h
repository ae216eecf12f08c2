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

// Extents and offsets. The hosted runtime's tables have 64 bits everywhere.
#ifdef NNC_DEVICE
typedef int32_t nnc_int;
#define NNC_LINKAGE weak // two models in one firmware may have a kernel in common
#else
typedef int64_t nnc_int;
#define NNC_LINKAGE visibility("hidden")
#endif

#define NNC_KERNEL(name)                                                                                  \
  __attribute__((NNC_LINKAGE)) int name(__attribute__((unused)) const nnc_int *params, void *const *args, \
                                        nnc_int begin, nnc_int end, void *scratch)

enum { NNC_KERNEL_OK = 0, NNC_KERNEL_BAD_INDEX = 1 };

NNC_INLINE nnc_int imin(nnc_int a, nnc_int b) { return a < b ? a : b; }
NNC_INLINE nnc_int imax(nnc_int a, nnc_int b) { return a > b ? a : b; }
NNC_INLINE nnc_int ceil_div(nnc_int a, nnc_int b) { return (a + b - 1) / b; }

#include "simd.h"

#endif
