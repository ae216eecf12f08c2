// Vectors of NNC_LANES floats, on GNU vector types. No intrinsics header is used: it would cost more than a kernel to
// compile.
//
// The header of each instruction set defines these:
//
//   vload_part(p, count), vstore_part(p, x, count)  the first count lanes, from 0 to NNC_LANES. Memory past them is not
//                                                   touched, and loads give zero there.
//   vkeep(x)                                        x, in a register. It stops the compiler from repeating a load in
//                                                   each use, and from fusing a product into a sum.
//   vmax_or_second(a, b), vmin_or_second(a, b)      the greater or lesser, and b if either is NaN.
//   vat_least(x, low), vat_most(x, high)            x within a bound that is not NaN. A NaN in x stays.
//   vselect(mask, yes, no)
//   vsqrt(x), vfloor(x), vceil(x), vround(x)        vround takes ties to even.
#ifndef NNC_SIMD_H
#define NNC_SIMD_H

// Defining NNC_PORTABLE as 4, 8 or 16 asks for that many lanes in plain C on any machine.
#if defined(NNC_PORTABLE)
#define NNC_ISA_HEADER "simd_portable.h"
#define NNC_LANES NNC_PORTABLE
#elif defined(__AVX512F__)
#define NNC_ISA_HEADER "simd_avx512.h"
#define NNC_LANES 16
#elif defined(__AVX2__)
#define NNC_ISA_HEADER "simd_avx2.h"
#define NNC_LANES 8
#elif defined(__aarch64__)
#define NNC_ISA_HEADER "simd_neon.h"
#define NNC_LANES 4
#elif defined(__wasm_simd128__)
#define NNC_ISA_HEADER "simd_wasm.h"
#define NNC_LANES 4
#else
#define NNC_ISA_HEADER "simd_portable.h"
#define NNC_LANES 4
#endif

#define NNC_UNUSED __attribute__((unused))

// The list f(0, n), f(1, n), ..., with an entry for each lane.
#define NNC_FOUR_LANES(f, n, i) f(i, n), f(i + 1, n), f(i + 2, n), f(i + 3, n)
#if NNC_LANES == 4
#define NNC_EACH_LANE(f, n) NNC_FOUR_LANES(f, n, 0)
#elif NNC_LANES == 8
#define NNC_EACH_LANE(f, n) NNC_FOUR_LANES(f, n, 0), NNC_FOUR_LANES(f, n, 4)
#else
#define NNC_EACH_LANE(f, n) \
  NNC_FOUR_LANES(f, n, 0), NNC_FOUR_LANES(f, n, 4), NNC_FOUR_LANES(f, n, 8), NNC_FOUR_LANES(f, n, 12)
#endif

typedef float vf __attribute__((vector_size(4 * NNC_LANES)));
typedef int32_t vi __attribute__((vector_size(4 * NNC_LANES))); // also a mask: each lane is 0 or -1
typedef uint32_t vu __attribute__((vector_size(4 * NNC_LANES)));
typedef float vf_unaligned __attribute__((vector_size(4 * NNC_LANES), aligned(4), may_alias));

typedef float any_float __attribute__((may_alias)); // vectors also carry the bits of other types

// Lane i of the result is lane pick(i, n) of a and b laid end to end. pick is a macro that gives a constant.
#if defined(__clang__)
#define NNC_SHUFFLE(a, b, pick, n) __builtin_shufflevector(a, b, NNC_EACH_LANE(pick, n))
#else
#define NNC_SHUFFLE(a, b, pick, n) __builtin_shuffle(a, b, (vi){NNC_EACH_LANE(pick, n)})
#endif
#define NNC_PICK_PARTNER(i, distance) (((i) ^ (distance)) % NNC_LANES)

NNC_INLINE vf vsplat(float x) { return x - (vf){0}; }
NNC_INLINE vf vload(const float *p) { return *(const vf_unaligned *)p; }
NNC_INLINE void vstore(float *p, vf x) { *(vf_unaligned *)p = x; }

NNC_INLINE vi vfirst_lanes(int64_t count) { return (vi){NNC_EACH_LANE(NNC_PICK_PARTNER, 0)} < (int32_t)count; }
NNC_INLINE vf vblend_bits(vi mask, vf yes, vf no) { return (vf)((mask & (vi)yes) | (~mask & (vi)no)); }

#include NNC_ISA_HEADER

// NNC_ACCUMULATE adds a * b to a sum that a loop keeps in a register. NNC_EACH_SUM(f) is f(0) f(1) ..., for as many
// sums as a register tile can have, and NNC_SUM_VARIABLE declares one.
#define NNC_TWELVE_SUMS(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11)
#if defined(__FMA__) && !defined(NNC_PORTABLE) && NNC_LANES == 8
// A tile takes all 16 registers. Left to order the products and choose the registers, gcc spills, and loses a quarter.
#define NNC_ACCUMULATE(sum, a, b) __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#define NNC_SUM_VARIABLE(name, i) register vf name __asm__("ymm" #i)
#define NNC_EACH_SUM(f) NNC_TWELVE_SUMS(f)
#else
#define NNC_ACCUMULATE(sum, a, b) ((sum) += (a) * (b))
#define NNC_SUM_VARIABLE(name, i) vf name = {0}
#define NNC_EACH_SUM(f) NNC_TWELVE_SUMS(f) f(12) f(13) f(14) f(15) f(16) f(17) f(18) f(19) f(20) f(21) f(22) f(23) f(24)
#endif

NNC_INLINE vf vabs(vf x) { return (vf)((vi)x & INT32_MAX); }
// magnitude, whose sign must be clear, with the sign of x.
NNC_INLINE vf vwith_sign(vf magnitude, vf x) { return (vf)((vi)magnitude | ((vi)x & INT32_MIN)); }

// NaN if either is.
NNC_INLINE vf vmax(vf a, vf b) { return (vf)((vi)vmax_or_second(a, b) | (a != a)); }
NNC_INLINE vf vmin(vf a, vf b) { return (vf)((vi)vmin_or_second(a, b) | (a != a)); }
NNC_INLINE vf vadd(vf a, vf b) { return a + b; }

// Combines all lanes of x, and leaves the result in each.
#define NNC_FOLD_LANES(x, combine)                                            \
  do {                                                                        \
    if (NNC_LANES > 8) x = combine(x, NNC_SHUFFLE(x, x, NNC_PICK_PARTNER, 8)); \
    if (NNC_LANES > 4) x = combine(x, NNC_SHUFFLE(x, x, NNC_PICK_PARTNER, 4)); \
    x = combine(x, NNC_SHUFFLE(x, x, NNC_PICK_PARTNER, 2));                    \
    x = combine(x, NNC_SHUFFLE(x, x, NNC_PICK_PARTNER, 1));                    \
  } while (0)

NNC_INLINE float vsum_lanes(vf x) {
  NNC_FOLD_LANES(x, vadd);
  return x[0];
}

// NaN if any lane is.
NNC_INLINE float vmax_lanes(vf x) {
  NNC_FOLD_LANES(x, vmax);
  return x[0];
}

#endif
