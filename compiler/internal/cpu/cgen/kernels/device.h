// What the kernels for microcontrollers share. They work on scalars, and read their weights where they lie.
//
// The prelude defines element, the type of the input, and total, that of a sum. It also defines:
//
//   EPILOGUE(x)      the result for a sum, in terms of HELD, VARYING and LITERAL
//   HELD_WORDS       the constants of each channel that lie among the weights, of which HELD(i, type) reads one
//   PLACES           the result and the operands that VARYING(i, type) reads, with PLACE_BYTES for their sizes
//   LITERALS         the numbers that are the same in all channels
//   STARTS_ARE_SUMS  each channel's first word is the sum of its weights, and not yet where its sums start
#ifndef NNC_DEVICE_H
#define NNC_DEVICE_H

#if defined(__ARM_FEATURE_DSP) && !defined(__aarch64__)
#define NNC_DSP 1
#else
#define NNC_DSP 0
#endif

typedef int32_t word __attribute__((may_alias));

// All steps are in elements.
typedef struct {
  nnc_int batch[3], row, column;
} place_strides;

typedef struct {
  nnc_int input, output, size, stride, dilation, before, step;
} device_axis;

typedef struct {
  nnc_int batches[3], channels, columns;
  place_strides input, places[PLACES];
  device_axis y, x;
  nnc_int zero, literals[LITERALS + 1];
} device_params;

static const int place_bytes[PLACES] = PLACE_BYTES, place_args[PLACES] = PLACE_ARGS;

#define HELD(i, type) HELD_##type(held[i])
#define HELD_float(bits) NNC_BITCAST(int32_t, float, bits)
#define HELD_int32_t(bits) (bits)
#define HELD_int8_t(bits) (int8_t)(bits)
#define HELD_uint8_t(bits) (uint8_t)(bits)
#define VARYING(i, type) ((const type *)row[i])[column * PLACE_COLUMNS(i)]
#define LITERAL(i) literals[i]

NNC_INLINE void finish(char *const *row, nnc_int column, total sum, NNC_UNUSED const int32_t *held,
                       NNC_UNUSED const nnc_int *literals) {
  ((result *)row[0])[column] = EPILOGUE(sum);
}

NNC_INLINE nnc_int start_of_batch(const device_params *p, const place_strides *strides, nnc_int batch) {
  nnc_int offset = 0;
  NNC_UNROLL for (int axis = 2; axis >= 0; axis--) {
    if (p->batches[axis] == 1) continue;
    offset += batch % p->batches[axis] * strides->batch[axis];
    batch /= p->batches[axis];
  }
  return offset;
}

NNC_INLINE void find_places(char **row, const device_params *p, void *const *args, nnc_int batch) {
  NNC_UNROLL for (int i = 0; i < PLACES; i++) {
    row[i] = (char *)args[place_args[i]] + start_of_batch(p, &p->places[i], batch) * place_bytes[i];
  }
}

NNC_INLINE void next_row(char **row, const device_params *p) {
  NNC_UNROLL for (int i = 0; i < PLACES; i++) row[i] += p->places[i].row * place_bytes[i];
}

NNC_INLINE int32_t zero_of(const device_params *p, NNC_UNUSED void *const *args) {
#if ZERO_IS_AN_ARGUMENT
  (void)p;
  return *(const element *)args[3];
#else
  return p->zero;
#endif
}

NNC_INLINE total first_sum(int32_t start, NNC_UNUSED int32_t zero) {
  return STARTS_ARE_SUMS ? (total)(int32_t)(0 - (uint32_t)start * zero) : NNC_BITCAST(int32_t, total, start);
}

NNC_INLINE int32_t load_bytes(const void *p) {
#if defined(__ARM_FEATURE_UNALIGNED) || !defined(NNC_DEVICE) || defined(__x86_64__)
  return ((const struct __attribute__((packed, may_alias)) { int32_t x; } *)p)->x;
#else
  const uint8_t *bytes = p;
  return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
#endif
}

// The assembly is volatile, which keeps the instructions in the order that needs the fewest registers.

NNC_INLINE int32_t next_word(const word **p) {
#if NNC_DSP
  int32_t x;
  __asm__ volatile("ldr %0, [%1], #4" : "=r"(x), "+r"(*p) : : "memory");
  return x;
#else
  return *(*p)++;
#endif
}

NNC_INLINE void next_words(int32_t *to, int count, const word **p) {
  NNC_UNROLL for (int i = 0; i + 1 < count; i += 2) {
#if NNC_DSP
    __asm__ volatile("ldrd %0, %1, [%2], #8" : "=r"(to[i]), "=r"(to[i + 1]), "+r"(*p) : : "memory");
#else
    to[i] = next_word(p), to[i + 1] = next_word(p);
#endif
  }
  if (count % 2) to[count - 1] = next_word(p);
}

// Bytes 0 and 2 of a word, or 1 and 3, as a pair of 16-bit integers.
NNC_INLINE int32_t widen_pair(int32_t bytes, int is_odd, int is_signed) {
  int32_t pair;
#if NNC_DSP
  if (is_signed && is_odd) __asm__ volatile("sxtb16 %0, %1, ror #8" : "=r"(pair) : "r"(bytes));
  if (is_signed && !is_odd) __asm__ volatile("sxtb16 %0, %1" : "=r"(pair) : "r"(bytes));
  if (!is_signed && is_odd) __asm__ volatile("uxtb16 %0, %1, ror #8" : "=r"(pair) : "r"(bytes));
  if (!is_signed && !is_odd) __asm__ volatile("uxtb16 %0, %1" : "=r"(pair) : "r"(bytes));
#else
  pair = bytes >> 8 * is_odd & 0xff00ff;
  if (is_signed) pair |= (uint32_t)(pair & 0x800080) * 0x1fe;
#endif
  return pair;
}

// Adds the product of the low halves, of the high halves, or both.
NNC_INLINE int32_t add_halves(int32_t sum, int32_t x, int32_t w, int takes_low, int takes_high) {
#if NNC_DSP
  if (takes_low && takes_high) __asm__ volatile("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(x), "r"(w));
  if (!takes_high) __asm__ volatile("smlabb %0, %1, %2, %0" : "+r"(sum) : "r"(x), "r"(w));
  if (!takes_low) __asm__ volatile("smlatt %0, %1, %2, %0" : "+r"(sum) : "r"(x), "r"(w));
  return sum;
#else
  return (uint32_t)sum + takes_low * (int16_t)x * (int16_t)w + takes_high * (x >> 16) * (w >> 16);
#endif
}

#endif
