// Moves 8-bit codes in and out of vectors. Assembly stands in where gcc would convert them one by one.
#ifndef NNC_CODES_H
#define NNC_CODES_H

typedef uint16_t vs __attribute__((vector_size(sizeof(vf)))); // two 16-bit integers in each lane, which wrap
typedef uint8_t vb __attribute__((vector_size(sizeof(vf))));

// A byte for each lane, and two.
typedef uint8_t lane_bytes __attribute__((vector_size(NNC_LANES), aligned(1), may_alias));
typedef int8_t signed_lane_bytes __attribute__((vector_size(NNC_LANES), aligned(1), may_alias));
typedef uint8_t pair_bytes __attribute__((vector_size(2 * NNC_LANES), aligned(1), may_alias));
typedef int8_t signed_pair_bytes __attribute__((vector_size(2 * NNC_LANES), aligned(1), may_alias));

#if defined(__AVX2__) && !defined(NNC_PORTABLE)
#define NNC_WIDE_X86 1
#else
#define NNC_WIDE_X86 0
#endif

// Reads a code into each lane.
NNC_INLINE vi vload_codes(const void *p, int is_signed) {
#if NNC_WIDE_X86
  vi x;
  if (is_signed) {
    __asm__("vpmovsxbd %1, %0" : "=v"(x) : "m"(*(const lane_bytes *)p));
  } else {
    __asm__("vpmovzxbd %1, %0" : "=v"(x) : "m"(*(const lane_bytes *)p));
  }
  return x;
#else
  return is_signed ? __builtin_convertvector(*(const signed_lane_bytes *)p, vi)
                   : __builtin_convertvector(*(const lane_bytes *)p, vi);
#endif
}

// Reads two codes into each lane.
NNC_INLINE vs vload_code_pairs(const void *p, int is_signed) {
#if NNC_WIDE_X86
  vs x;
  if (is_signed) {
    __asm__("vpmovsxbw %1, %0" : "=v"(x) : "m"(*(const pair_bytes *)p));
  } else {
    __asm__("vpmovzxbw %1, %0" : "=v"(x) : "m"(*(const pair_bytes *)p));
  }
  return x;
#else
  return is_signed ? __builtin_convertvector(*(const signed_pair_bytes *)p, vs)
                   : __builtin_convertvector(*(const pair_bytes *)p, vs);
#endif
}

// Writes the low byte of each lane.
NNC_INLINE void vstore_codes(void *p, vi x) {
#if NNC_WIDE_X86 && NNC_LANES == 16
  __asm__("vpmovdb %1, %0" : "=m"(*(lane_bytes *)p) : "v"(x));
#elif NNC_WIDE_X86
  vi high;
  __asm__("vpshufb %3, %0, %0\n\tvextracti128 $1, %0, %x1\n\tvpunpckldq %x1, %x0, %x0\n\tvmovq %x0, %2"
          : "+x"(x), "=x"(high), "=m"(*(lane_bytes *)p)
          : "xm"((vi){0} + 0x0c080400));
#else
  typedef uint16_t shorts __attribute__((vector_size(2 * NNC_LANES)));
  *(lane_bytes *)p = __builtin_convertvector(__builtin_convertvector(x, shorts), lane_bytes);
#endif
}

// The first count lanes, as in vload_part and vstore_part.
NNC_INLINE vi vload_some_codes(const void *p, int is_signed, int64_t count) {
  if (count == NNC_LANES) return vload_codes(p, is_signed);
  vi x = {0};
#if NNC_WIDE_X86 && NNC_LANES == 16
  const uint16_t mask = first_lane_bits(count);
  if (is_signed) {
    __asm__("vpmovsxbd %1, %0%{%2%}%{z%}" : "=v"(x) : "m"(*(const lane_bytes *)p), "Yk"(mask));
  } else {
    __asm__("vpmovzxbd %1, %0%{%2%}%{z%}" : "=v"(x) : "m"(*(const lane_bytes *)p), "Yk"(mask));
  }
#else
  NNC_ROLLED for (int i = 0; i < (count & (NNC_LANES - 1)); i++) {
    x[i] = is_signed ? ((const int8_t *)p)[i] : ((const uint8_t *)p)[i];
  }
#endif
  return x;
}

NNC_INLINE void vstore_some_codes(void *p, vi x, int64_t count) {
  if (count == NNC_LANES) {
    vstore_codes(p, x);
    return;
  }
#if NNC_WIDE_X86 && NNC_LANES == 16
  __asm__("vpmovdb %1, %0%{%2%}" : "+m"(*(lane_bytes *)p) : "v"(x), "Yk"(first_lane_bits(count)));
#else
  NNC_ROLLED for (int i = 0; i < (count & (NNC_LANES - 1)); i++) ((uint8_t *)p)[i] = (uint8_t)x[i];
#endif
}

// The nearest integer from low to high, which have at most 16 bits. Ties go to even, and NaN gives low.
NNC_INLINE vi vsaturate(vf x, float low, float high) {
  x = vmin_or_second(vmax_or_second(x, vsplat(low)), vsplat(high));
#if NNC_WIDE_X86
  vi nearest;
  __asm__("vcvtps2dq %1, %0" : "=v"(nearest) : "v"(x));
  return nearest;
#else
  // Floats of this size are 1 apart, so the sum does the rounding.
  return (vi)(x + 0x1.8p23f) - (vi)vsplat(0x1.8p23f);
#endif
}

#endif
