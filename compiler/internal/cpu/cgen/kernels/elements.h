// The ways to read and write vectors of elements of type ELEMENT. It is included once for each type, and defines names
// such as read_strided_float. Each element is held in a 32-bit lane of type WORD, whose bits a vf carries.
// Lanes past count hold zero or a copy.
#include "shuffle.h"

#define TYPED_AS(name, type) name##_##type
#define TYPED_EXPANDED(name, type) TYPED_AS(name, type)
#define TYPED(name) TYPED_EXPANDED(name, ELEMENT)
#define NNC_WORD_AT(i, step) (WORD) p[(i) * (step)]
#define NNC_PICK_ALTERNATE(i, unused) (2 * (i) + (2 * (i) >= NNC_LANES))

typedef WORD TYPED(words) __attribute__((vector_size(sizeof(vf))));

NNC_INLINE vf TYPED(read_strided)(const ELEMENT *p, int64_t step, int64_t count) {
  if (__builtin_constant_p(count) && count == NNC_LANES) return (vf)(TYPED(words)){NNC_EACH_LANE(NNC_WORD_AT, step)};
  TYPED(words) x = {0};
  NNC_ROLLED for (int64_t i = 0; i < count; i++) x[i] = (WORD)p[i * step];
  return (vf)x;
}

// The step is 0.
NNC_INLINE vf TYPED(read_repeated)(const ELEMENT *p, NNC_UNUSED int64_t step, NNC_UNUSED int64_t count) {
  return (vf)(TYPED(words)){NNC_EACH_LANE(NNC_WORD_AT, 0)};
}

// The step is 1.
NNC_INLINE vf TYPED(read_adjacent)(const ELEMENT *p, NNC_UNUSED int64_t step, int64_t count) {
  if (sizeof(ELEMENT) == 1 && count == NNC_LANES) return (vf)vload_codes(p, (ELEMENT)-1 < (ELEMENT)1);
  return sizeof(ELEMENT) == 4 ? vload_part((const float *)(const void *)p, count) : TYPED(read_strided)(p, 1, count);
}

// The step is 2. The second load starts one element early, so as not to pass the last one.
NNC_INLINE vf TYPED(read_alternate)(const ELEMENT *p, NNC_UNUSED int64_t step, int64_t count) {
  if (count < NNC_LANES) return TYPED(read_strided)(p, 2, count);
  const vf low = TYPED(read_adjacent)(p, 1, NNC_LANES), high = TYPED(read_adjacent)(p + NNC_LANES - 1, 1, NNC_LANES);
  return NNC_SHUFFLE(low, high, NNC_PICK_ALTERNATE, 0);
}

// Reads a whole vector from each of several lines that start at adjacent elements.
NNC_INLINE void TYPED(read_transposed)(vf *v, int lines, const ELEMENT *p, int64_t step) {
  vf square[NNC_LANES];
  NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) square[i] = TYPED(read_adjacent)(p + i * step, 1, lines);
  vtranspose(square);
  NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) if (i < lines) v[i] = square[i];
}

// Likewise, where the step is the number of lines, from 2 to 4.
NNC_INLINE void TYPED(read_interleaved)(vf *v, int lines, const ELEMENT *p, NNC_UNUSED int64_t step) {
  NNC_UNROLL for (int i = 0; i < 4; i++) if (i < lines) v[i] = TYPED(read_adjacent)(p + i * NNC_LANES, 1, NNC_LANES);
  vdeinterleave(v, lines);
}

NNC_INLINE void TYPED(write_strided)(ELEMENT *p, int64_t step, vf x, int64_t count) {
  const TYPED(words) words = (TYPED(words))x;
  if (__builtin_constant_p(count) && count == NNC_LANES) {
    NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) p[i * step] = (ELEMENT)words[i];
    return;
  }
  NNC_ROLLED for (int64_t i = 0; i < count; i++) p[i * step] = (ELEMENT)words[i];
}

NNC_INLINE void TYPED(write_adjacent)(ELEMENT *p, NNC_UNUSED int64_t step, vf x, int64_t count) {
  if (sizeof(ELEMENT) == 4) {
    vstore_part((float *)(void *)p, x, count);
  } else if (sizeof(ELEMENT) < 4 && count == NNC_LANES) {
    vstore_narrow(p, x, sizeof(ELEMENT));
  } else {
    TYPED(write_strided)(p, 1, x, count);
  }
}

NNC_INLINE void TYPED(write_transposed)(vf *v, int lines, ELEMENT *p, int64_t step) {
  vf square[NNC_LANES];
  NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) square[i] = v[i < lines ? i : 0];
  vtranspose(square);
  NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) TYPED(write_adjacent)(p + i * step, 1, square[i], lines);
}

NNC_INLINE void TYPED(write_interleaved)(vf *v, int lines, ELEMENT *p, NNC_UNUSED int64_t step) {
  vinterleave(v, lines);
  NNC_UNROLL for (int i = 0; i < 4; i++) if (i < lines) TYPED(write_adjacent)(p + i * NNC_LANES, 1, v[i], NNC_LANES);
}

#undef ELEMENT
#undef WORD
