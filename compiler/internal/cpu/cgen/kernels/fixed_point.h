// The vector forms of the operators that requantise. Each gives the same bits on every instruction set.
#ifndef NNC_FIXED_POINT_H
#define NNC_FIXED_POINT_H

#include "codes.h"

#if NNC_WIDE_X86

typedef uint64_t vq __attribute__((vector_size(sizeof(vf))));

#define NNC_ON_WORDS(name, type, instruction)                            \
  NNC_INLINE type name(vi a, vi b) {                                     \
    type result;                                                         \
    __asm__(instruction " %2, %1, %0" : "=v"(result) : "v"(a), "v"(b));  \
    return result;                                                       \
  }
NNC_ON_WORDS(vmin_words, vi, "vpminsd")
NNC_ON_WORDS(vmax_words, vi, "vpmaxsd")
NNC_ON_WORDS(vshift_left, vi, "vpsllvd")
NNC_ON_WORDS(vshift_right, vi, "vpsravd")
NNC_ON_WORDS(vmul_even_lanes, vq, "vpmuldq")

#define NNC_PICK_ODD(i, unused) ((i) | 1)
#define NNC_PICK_HIGH_HALVES(i, unused) ((i) % 2 ? (i) + NNC_LANES : (i) + 1)

NNC_INLINE vi vmul_high(vi x, vi y, vi addend) {
  const vq even = vmul_even_lanes(x, y) + 0x80000000;
  const vq odd = vmul_even_lanes(NNC_SHUFFLE(x, x, NNC_PICK_ODD, 0), NNC_SHUFFLE(y, y, NNC_PICK_ODD, 0)) + 0x80000000;
  return (vi)((vu)addend + (vu)NNC_SHUFFLE((vi)even, (vi)odd, NNC_PICK_HIGH_HALVES, 0));
}

#else

NNC_INLINE vi vmin_words(vi a, vi b) { return (vi)vselect(a < b, (vf)a, (vf)b); }
NNC_INLINE vi vmax_words(vi a, vi b) { return (vi)vselect(a < b, (vf)b, (vf)a); }
NNC_INLINE vi vshift_left(vi x, vi count) { return (vi)((vu)x << ((vu)count & 31)) & ((vu)count < 32); }
NNC_INLINE vi vshift_right(vi x, vi count) { return x >> ((count | ((vu)count > 31)) & 31); }

NNC_INLINE vi vmul_high(vi x, vi y, vi addend) {
  typedef int64_t longs __attribute__((vector_size(2 * sizeof(vf))));
  const longs products = __builtin_convertvector(x, longs) * __builtin_convertvector(y, longs) + 0x80000000;
  return (vi)((vu)addend + __builtin_convertvector(products >> 32, vu));
}

#endif

NNC_INLINE vi vclamp_words(vi x, int32_t low, int32_t high) {
  return vmin_words(vmax_words(x, (vi){0} + low), (vi){0} + high);
}

// Floats of this size are 1 apart, so a fused multiply-add rounds once, to a whole number.
NNC_INLINE vi vrounded_product(vf x, vf y) {
  vf sum = vsplat(0x1.8p23f);
#if NNC_WIDE_X86
  __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
#elif defined(__aarch64__) && NNC_LANES == 4
  __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(x), "w"(y));
#else
  // A double holds the whole product.
  typedef double doubles __attribute__((vector_size(2 * sizeof(vf))));
  const doubles products = __builtin_convertvector(x, doubles) * __builtin_convertvector(y, doubles);
  sum = __builtin_convertvector(products + 0x1.8p52 - (0x1.8p52 - 0x1.8p23), vf);
#endif
  return (vi)sum - (vi)vsplat(0x1.8p23f);
}

// Gives the word at each element of a table, which must have room for that.
NNC_INLINE vu vlookup(const void *table, int element_bytes, vi indices, uint32_t last) {
  const vi offsets = (vi)vselect((vu)indices < last, (vf)indices, (vf)((vu){0} + last)) * element_bytes;
  vu words = {0};
#if NNC_WIDE_X86 && NNC_LANES == 16
  __asm__("kxnorw %%k0, %%k0, %%k1\n\tvpgatherdd (%1,%2), %0%{%%k1%}"
          : "+&v"(words)
          : "r"(table), "v"(offsets), "m"(*(const char(*)[4])table)
          : "k1");
#else
  NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) {
    uint32_t word;
    __builtin_memcpy(&word, (const char *)table + offsets[i], sizeof word);
    words[i] = word;
  }
#endif
  return words;
}

#endif
