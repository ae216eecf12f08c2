// The scalar operators that C lacks or leaves undefined for some operands. A bool is a uint8_t that holds 0 or 1,
// and a 16-bit float is the uint16_t of its bits. Narrower integers are computed in 64 bits and then wrapped.
#ifndef NNC_SCALAR_H
#define NNC_SCALAR_H

#define NNC_BITCAST(from, to, x) (((union { from before; to after; }){x}).after)

// Rounds a product before anything is added to it.
#if defined(__x86_64__)
#define NNC_ROUND_NOW(x) __asm__("" : "+x"(x))
#else
#define NNC_ROUND_NOW(x) __asm__("" : "+m"(x))
#endif

// Runs a statement for i from 0 to count-1. The iterations must be independent.
// At -O2 gcc vectorises only loops of a known length, so it is given those.
#if defined(NNC_DEVICE)
#define NNC_INDEPENDENT(i, count, ...) NNC_ROLLED for (nnc_int i = 0; i < (count); i++) __VA_ARGS__
#elif defined(__clang__)
#define NNC_INDEPENDENT(i, count, ...) \
  _Pragma("clang loop unroll(disable)") for (int64_t i = 0; i < (count); i++) __VA_ARGS__
#else
#define NNC_INDEPENDENT(i, count, ...)                                     \
  do {                                                                     \
    const int64_t whole = (count) & -32;                                   \
    for (int64_t first = 0; first < whole; first += 32) {                  \
      _Pragma("GCC ivdep") for (int lane = 0; lane < 32; lane++) {         \
        const int64_t i = first + lane;                                    \
        __VA_ARGS__;                                                       \
      }                                                                    \
    }                                                                      \
    NNC_ROLLED for (int64_t i = whole; i < (count); i++) __VA_ARGS__;      \
  } while (0)
#endif

NNC_INLINE int32_t div_word(int32_t a, int32_t b) { return b == 0 ? 0 : b == -1 ? (int32_t)(0 - (uint32_t)a) : a / b; }
NNC_INLINE int64_t div_signed(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}
NNC_INLINE int64_t rem_signed(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
NNC_INLINE uint64_t div_unsigned(uint64_t a, uint64_t b) { return b == 0 ? 0 : a / b; }
NNC_INLINE uint64_t rem_unsigned(uint64_t a, uint64_t b) { return b == 0 ? 0 : a % b; }

NNC_INLINE uint64_t pow_unsigned(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent != 0; exponent >>= 1, base *= base)
    if (exponent & 1) power *= base;
  return power;
}

NNC_INLINE int64_t pow_signed(int64_t base, int64_t exponent) {
  if (exponent >= 0) return (int64_t)pow_unsigned(base, exponent);
  return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
}

// A negative count arrives as a huge one.
NNC_INLINE uint64_t shift_left(uint64_t x, uint64_t count) { return count < 64 ? x << count : 0; }
NNC_INLINE uint64_t shift_right_unsigned(uint64_t x, uint64_t count) { return count < 64 ? x >> count : 0; }
NNC_INLINE int64_t shift_right_signed(int64_t x, uint64_t count) { return x >> (count < 64 ? count : 63); }

NNC_INLINE int32_t shift_word_left(int32_t x, uint32_t count) { return count < 32 ? (uint32_t)x << count : 0; }
NNC_INLINE int32_t shift_word_right(int32_t x, uint32_t count) { return x >> (count < 32 ? count : 31); }
// For a count that is known to be under 32, which a compiler cannot tell of one that it loads.
NNC_INLINE int32_t shift_word_within(int32_t x, uint32_t count) { return x >> count; }

NNC_INLINE int32_t mul_high(int32_t x, int32_t y, int32_t addend) {
#if defined(__ARM_FEATURE_DSP) && !defined(__aarch64__)
  int32_t sum;
  __asm__("smmlar %0, %1, %2, %3" : "=r"(sum) : "r"(x), "r"(y), "r"(addend));
  return sum;
#elif defined(__ARM_ARCH_6M__)
  // This core has no long multiply, and its library's takes 64 bits on each side.
  const int32_t low = (x >> 16) * (y & 0xffff) + (int32_t)((uint32_t)(x & 0xffff) * (y & 0xffff) >> 16);
  const int32_t middle = (x & 0xffff) * (y >> 16) + (low & 0xffff);
  return (uint32_t)addend + (uint32_t)((x >> 16) * (y >> 16)) + (low >> 16) + (((middle >> 15) + 1) >> 1);
#else
  return (uint32_t)addend + (uint32_t)(((int64_t)x * y + 0x80000000) >> 32);
#endif
}

NNC_INLINE int32_t clamp_word(int32_t x, int32_t low, int32_t high) {
#if defined(__ARM_FEATURE_SAT) && !defined(__aarch64__)
  if (low == INT8_MIN) return __builtin_arm_ssat(x, 8);
  if (low == INT16_MIN) return __builtin_arm_ssat(x, 16);
  if (high == UINT8_MAX) return __builtin_arm_usat(x, 8);
#endif
  return x < low ? low : x > high ? high : x;
}

NNC_INLINE int64_t truncate_signed(double x) {
  return __builtin_fabs(x) < 0x1p63 ? (int64_t)x : x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0;
}
NNC_INLINE uint64_t truncate_unsigned(double x) { return x >= 0x1p64 ? UINT64_MAX : x > 0 ? (uint64_t)x : 0; }

NNC_INLINE float saturate(float x, float low, float high) {
  return x > low ? __builtin_rintf(x < high ? x : high) : low;
}

NNC_INLINE float from_bfloat16(uint16_t x) { return NNC_BITCAST(uint32_t, float, (uint32_t)x << 16); }

NNC_INLINE uint16_t to_bfloat16(float x) {
  const uint32_t bits = NNC_BITCAST(float, uint32_t, x);
  return x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

NNC_INLINE float from_float16(uint16_t x) {
  const uint32_t magnitude = x & 0x7fff;
  const float subnormal = (int32_t)magnitude * 0x1p-24f;
  const uint32_t bits = magnitude < 0x400    ? NNC_BITCAST(float, uint32_t, subnormal)
                        : magnitude < 0x7c00 ? (magnitude << 13) + ((127 - 15) << 23)
                                             : magnitude << 13 | 0x7f800000;
  return NNC_BITCAST(uint32_t, float, bits | (uint32_t)(x & 0x8000) << 16);
}

NNC_INLINE uint16_t to_float16(float x) {
  const uint32_t bits = NNC_BITCAST(float, uint32_t, x), sign = bits >> 16 & 0x8000, magnitude = bits & 0x7fffffff;
  const float size = __builtin_fabsf(x);
  if (x != x) return sign | 0x7e00;
  if (size >= 65520) return sign | 0x7c00;
  // Floats near 1/2 are as far apart as subnormal halves, so the sum does the rounding.
  if (size < 0x1p-14f) return sign | (NNC_BITCAST(float, uint32_t, size + 0.5f) & 0x7ff);
  return sign | (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
}

#endif
