// Reads and writes float vectors, and loops over those of a line.
#ifndef NNC_ACCESS_H
#define NNC_ACCESS_H

#define ELEMENT float
#define WORD float
#include "elements.h"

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

// Likewise, for a statement that may visit an element twice. The last vector steps back, which is faster than a partial
// one.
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
