// The step of an integer register tile, whose vectors carry int32 sums. Each lane adds STEP_ELEMENTS products:
//
//   2  of 16-bit integers, which hold any code less its zero point.
//   4  of bytes, with the weights signed. With HAS_DOT_PRODUCTS that takes VNNI on x86, or the dot products of Armv8.2.
//      Without, x86 adds each two products in 16 bits, so the weights must be packed such that none saturate.
//
// The instructions are in assembly, so that the compiler needs no flag for them and no other kernel depends on them.
#ifndef NNC_DOT_H
#define NNC_DOT_H

#include "codes.h"

#if defined(__aarch64__) && !defined(NNC_PORTABLE)
#define NNC_NEON 1
#else
#define NNC_NEON 0
#endif

#if STEP_ELEMENTS == 2
typedef int16_t tile_element __attribute__((may_alias));
#elif NNC_NEON
typedef int8_t tile_element;
enum { LOWEST_TILE_ELEMENT = INT8_MIN };
#else
typedef uint8_t tile_element;
enum { LOWEST_TILE_ELEMENT = 0 };
#endif

NNC_INLINE vf vsplat_step(const tile_element *p) {
  int32_t word;
  __builtin_memcpy(&word, p, sizeof word);
  return (vf)((vi){0} + word);
}

#if NNC_LANES == 8
#define NNC_VNNI(instruction, sum, x, w) \
  __asm__ volatile("%{vex%} " instruction " %2, %1, %0" : "+x"(sum) : "x"(x), "x"(w))
#else
#define NNC_VNNI(instruction, sum, x, w) __asm__(instruction " %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w))
#endif

#if NNC_WIDE_X86 && STEP_ELEMENTS == 4 && HAS_DOT_PRODUCTS
#define TILE_ACCUMULATE(sum, x, w) NNC_VNNI("vpdpbusd", sum, x, w)
#elif NNC_WIDE_X86 && HAS_DOT_PRODUCTS
#define TILE_ACCUMULATE(sum, x, w) NNC_VNNI("vpdpwssd", sum, x, w)
#elif NNC_WIDE_X86 && STEP_ELEMENTS == 4
// A large tile has no register left for the ones.
#if NNC_LANES == 8 && TILE_ROWS * TILE_VECTORS > 10
#define NNC_ONES_CONSTRAINT "m"
#else
#define NNC_ONES_CONSTRAINT "v"
#endif
#define NNC_TWO_ONES(lane, unused) 0x10001
static const vi pairs_of_ones = {NNC_EACH_LANE(NNC_TWO_ONES, 0)};
#define TILE_ACCUMULATE(sum, x, w)                                                          \
  do {                                                                                      \
    vf products;                                                                            \
    __asm__ volatile("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"    \
                     : "+v"(sum), "=&v"(products)                                           \
                     : "v"(x), "v"(w), NNC_ONES_CONSTRAINT(pairs_of_ones));                 \
  } while (0)
#elif NNC_WIDE_X86
#define TILE_ACCUMULATE(sum, x, w)                                                                                   \
  do {                                                                                                               \
    vf products;                                                                                                     \
    __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(x), "v"(w));      \
  } while (0)
#elif NNC_NEON && STEP_ELEMENTS == 4
#define TILE_ACCUMULATE(sum, x, w) \
  __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(w))
#elif NNC_NEON
// The first of each pair, and then the second. The rows of a tile share it.
NNC_INLINE vs vunzip_pairs(vf x) {
  const vs s = (vs)x;
#if defined(__clang__)
  return __builtin_shufflevector(s, s, 0, 2, 4, 6, 1, 3, 5, 7);
#else
  return __builtin_shuffle(s, (vs){0, 2, 4, 6, 1, 3, 5, 7});
#endif
}
#define TILE_ACCUMULATE(sum, x, w) \
  __asm__("smlal %0.4s, %1.4h, %2.h[0]\n\tsmlal2 %0.4s, %1.8h, %2.h[1]" : "+&w"(sum) : "w"(vunzip_pairs(w)), "x"(x))
#elif defined(__SSE2__) && NNC_LANES == 4 && STEP_ELEMENTS == 2
typedef short signed_shorts __attribute__((vector_size(16)));
#define TILE_ACCUMULATE(sum, x, w) \
  ((sum) = (vf)((vu)(sum) + (vu)__builtin_ia32_pmaddwd128((signed_shorts)(x), (signed_shorts)(w))))
#elif defined(__wasm_simd128__) && STEP_ELEMENTS == 2
typedef short signed_shorts __attribute__((vector_size(16)));
#define TILE_ACCUMULATE(sum, x, w) \
  ((sum) = (vf)((vu)(sum) + (vu)__builtin_wasm_dot_s_i32x4_i16x8((signed_shorts)(x), (signed_shorts)(w))))
#else
NNC_INLINE vf vdot(vf sum, vf x, vf w) {
  enum { BITS = 32 / STEP_ELEMENTS };
  NNC_UNROLL for (int shift = 0; shift < 32; shift += BITS) {
    const vu input = STEP_ELEMENTS == 4 ? (vu)x << shift >> (32 - BITS) : (vu)((vi)((vu)x << shift) >> (32 - BITS));
    sum = (vf)((vu)sum + input * (vu)((vi)((vu)w << shift) >> (32 - BITS)));
  }
  return sum;
}
#define TILE_ACCUMULATE(sum, x, w) ((sum) = vdot(sum, x, w))
#endif

#endif
