// Weights that are stored in 16 bits, and widened as they are loaded. The prelude defines HALF_IS_BFLOAT16.
#ifndef NNC_HALF_H
#define NNC_HALF_H

typedef uint16_t half_weight;
typedef uint16_t vh __attribute__((vector_size(2 * NNC_LANES), aligned(2), may_alias));

#if !defined(NNC_PORTABLE) && defined(__AVX2__)

// Assembly widens straight from memory, and so takes no register of a tile's.
NNC_INLINE vf vload_half(const half_weight *p) {
  vf x;
  if (HALF_IS_BFLOAT16) {
    __asm__("vpmovzxwd %1, %0\n\tvpslld $16, %0, %0" : "=v"(x) : "m"(*(const vh *)p));
  } else {
    __asm__("vcvtph2ps %1, %0" : "=v"(x) : "m"(*(const vh *)p));
  }
  return x;
}

#elif !defined(NNC_PORTABLE) && defined(__aarch64__)

NNC_INLINE vf vload_half(const half_weight *p) {
  const vh bits = *(const vh *)p;
  vf x;
  if (HALF_IS_BFLOAT16) {
    __asm__("shll %0.4s, %1.4h, #16" : "=w"(x) : "w"(bits));
  } else {
    __asm__("fcvtl %0.4s, %1.4h" : "=w"(x) : "w"(bits));
  }
  return x;
}

#else

#include "words.h"

NNC_INLINE vf vload_half(const half_weight *p) {
  const vi bits = __builtin_convertvector(*(const vh *)p, vi);
  return HALF_IS_BFLOAT16 ? vfrom_bfloat16(bits) : vfrom_float16(bits);
}

#endif
#endif
