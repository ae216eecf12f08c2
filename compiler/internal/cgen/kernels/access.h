// Reads and writes float vectors at any step through memory. Each way to write mirrors one of read.h.
#ifndef NNC_ACCESS_H
#define NNC_ACCESS_H

#define READ_TYPE float
#include "read.h"

NNC_INLINE void write_adjacent(float *p, NNC_UNUSED int64_t step, vf x, int64_t count) { vstore_part(p, x, count); }

NNC_INLINE void write_strided(float *p, int64_t step, vf x, int64_t count) {
  if (__builtin_constant_p(count) && count == NNC_LANES) {
    NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) p[i * step] = x[i];
    return;
  }
  NNC_ROLLED for (int64_t i = 0; i < count; i++) p[i * step] = x[i];
}

NNC_INLINE void write_transposed(vf *v, int lines, float *p, int64_t step) {
  vf square[NNC_LANES];
  NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) square[i] = v[i < lines ? i : 0];
  vtranspose(square);
  NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) vstore_part(p + i * step, square[i], lines);
}

NNC_INLINE void write_interleaved(vf *v, int lines, float *p, NNC_UNUSED int64_t step) {
  vinterleave(v, lines);
  NNC_UNROLL for (int i = 0; i < 4; i++) if (i < lines) vstore(p + i * NNC_LANES, v[i]);
}

// Runs a statement for each vector of a line: at is its first element, and count how many it holds.
// The statement is compiled twice, so that whole vectors pay nothing for the last one.
#define NNC_EACH_VECTOR(at, count, length, ...)             \
  do {                                                      \
    int64_t at = 0;                                         \
    NNC_ROLLED for (; at + NNC_LANES <= (length); at += NNC_LANES) { \
      const int64_t count = NNC_LANES;                      \
      __VA_ARGS__;                                          \
    }                                                       \
    if (at < (length)) {                                    \
      const int64_t count = (length) & (NNC_LANES - 1);     \
      __VA_ARGS__;                                          \
    }                                                       \
  } while (0)

// Likewise, for a statement that may visit an element twice. The last vector steps back, which is faster than a partial one.
#define NNC_COVER(at, count, length, ...)                              \
  do {                                                                 \
    const int64_t last = (length) - NNC_LANES;                         \
    if (last < 0) {                                                    \
      const int64_t at = 0, count = (length) & (NNC_LANES - 1);        \
      __VA_ARGS__;                                                     \
      break;                                                           \
    }                                                                  \
    for (int64_t at = 0;; at = last) {                                 \
      const int64_t count = NNC_LANES;                                 \
      NNC_ROLLED for (; at <= last; at += NNC_LANES) __VA_ARGS__;      \
      if (last % NNC_LANES == 0 || at == (length)) break;              \
    }                                                                  \
  } while (0)

#endif
