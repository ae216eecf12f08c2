// The indices that order each row, stably. The prelude defines element, key (the unsigned integer of its size),
// SORT_FLOAT, SORT_SIGNED and SORT_DESCENDING. A task is a row, and the scratch holds two entries for each of its
// elements.
#include "scalar.h"

typedef struct {
  int64_t length;
} sort_params;

typedef struct {
  key rank;
  int64_t index;
} entry;

// An integer that orders as x does.
NNC_INLINE key rank_of(element x) {
  const key sign = (key)1 << (8 * sizeof(key) - 1);
#if SORT_FLOAT
  const key bits = NNC_BITCAST(element, key, x);
  const key rank = x != x ? ~(key)0 : x < 0 ? ~bits : bits | sign;
#else
  const key rank = (key)x ^ (SORT_SIGNED ? sign : 0);
#endif
  return SORT_DESCENDING ? (key)~rank : rank;
}

NNC_INLINE entry *insertion_sort(entry *entries, int64_t length) {
  for (int64_t i = 1; i < length; i++) {
    const entry moved = entries[i];
    int64_t place = i;
    for (; place > 0 && entries[place - 1].rank > moved.rank; place--) entries[place] = entries[place - 1];
    entries[place] = moved;
  }
  return entries;
}

// Returns whichever of the two arrays holds the result.
NNC_INLINE entry *radix_sort(entry *entries, entry *spare, int64_t length) {
  NNC_ROLLED for (unsigned shift = 0; shift < 8 * sizeof(key); shift += 8) {
    int64_t places[256] = {0};
    for (int64_t i = 0; i < length; i++) places[entries[i].rank >> shift & 255]++;
    if (places[entries[0].rank >> shift & 255] == length) continue;
    for (int64_t digit = 0, start = 0; digit < 256; digit++) {
      start += places[digit];
      places[digit] = start - places[digit];
    }
    for (int64_t i = 0; i < length; i++) spare[places[entries[i].rank >> shift & 255]++] = entries[i];
    entry *const sorted = spare;
    spare = entries;
    entries = sorted;
  }
  return entries;
}

NNC_INLINE int sort_tasks(const sort_params *p, void *const *args, int64_t begin, int64_t end, void *scratch) {
  entry *entries = scratch;
  for (int64_t row = begin; row < end; row++) {
    const element *x = (const element *)args[1] + row * p->length;
    int64_t *order = (int64_t *)args[0] + row * p->length;
    for (int64_t i = 0; i < p->length; i++) entries[i] = (entry){rank_of(x[i]), i};
    const entry *sorted =
        p->length <= 64 ? insertion_sort(entries, p->length) : radix_sort(entries, entries + p->length, p->length);
    for (int64_t i = 0; i < p->length; i++) order[i] = sorted[i].index;
  }
  return NNC_KERNEL_OK;
}
