// Moves elements between the lanes of several vectors.
#ifndef NNC_SHUFFLE_H
#define NNC_SHUFFLE_H

#include "codes.h"

#define NNC_PICK_ZIP(i, half) ((i) / 2 + (half) * NNC_LANES / 2 + (i) % 2 * NNC_LANES)
#define NNC_PICK_UNZIP(i, odd) (2 * (i) + (odd))
#define NNC_PICK_ZIP_QUADS(i, half) ((i) / 4 * 4 + (i) % 4 / 2 + (half) * 2 + (i) % 2 * NNC_LANES)
#define NNC_PICK_LOW_BLOCKS(i, size) ((i) & (size) ? NNC_LANES + (i) - (size) : (i))
#define NNC_PICK_HIGH_BLOCKS(i, size) ((i) & (size) ? NNC_LANES + (i) : (i) + (size))

// Replaces a and b by two shuffles of them.
#define NNC_EXCHANGE(a, b, first, m, second, n)       \
  do {                                                \
    const vf old_a = a, old_b = b;                    \
    a = NNC_SHUFFLE(old_a, old_b, first, m);          \
    b = NNC_SHUFFLE(old_a, old_b, second, n);         \
  } while (0)

NNC_INLINE void vzip(vf *a, vf *b) { NNC_EXCHANGE(*a, *b, NNC_PICK_ZIP, 0, NNC_PICK_ZIP, 1); }
NNC_INLINE void vunzip(vf *a, vf *b) { NNC_EXCHANGE(*a, *b, NNC_PICK_UNZIP, 0, NNC_PICK_UNZIP, 1); }
NNC_INLINE void vzip_quads(vf *a, vf *b) { NNC_EXCHANGE(*a, *b, NNC_PICK_ZIP_QUADS, 0, NNC_PICK_ZIP_QUADS, 1); }

// Transposes NNC_LANES vectors: first each 4x4 block, which is cheap on x86, and then the blocks.
NNC_INLINE void vtranspose(vf *v) {
  NNC_UNROLL for (int i = 0; i < NNC_LANES; i += 4) {
    vzip_quads(&v[i], &v[i + 2]);
    vzip_quads(&v[i + 1], &v[i + 3]);
    vzip_quads(&v[i], &v[i + 1]);
    vzip_quads(&v[i + 2], &v[i + 3]);
  }
#if NNC_LANES > 4
  NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) {
    if (!(i & 4)) NNC_EXCHANGE(v[i], v[i | 4], NNC_PICK_LOW_BLOCKS, 4, NNC_PICK_HIGH_BLOCKS, 4);
  }
#endif
#if NNC_LANES > 8
  NNC_UNROLL for (int i = 0; i < 8; i++) NNC_EXCHANGE(v[i], v[i + 8], NNC_PICK_LOW_BLOCKS, 8, NNC_PICK_HIGH_BLOCKS, 8);
#endif
}

// Stores the low 1 or 2 bytes of each lane.
NNC_INLINE void vstore_narrow(void *p, vf x, int bytes) {
  typedef uint16_t shorts __attribute__((vector_size(2 * NNC_LANES), aligned(2), may_alias));
  if (bytes == 2) *(shorts *)p = __builtin_convertvector((vi)x, shorts);
  if (bytes == 1) vstore_codes(p, (vi)x);
}

// Among three interleaved vectors, the elements of each fall in distinct lanes. So one permutation of each, and blends,
// are enough. 11 is the inverse of 3 modulo every number of lanes.
#define NNC_PICK_SPREAD(i, k) (((i) + NNC_LANES - (k)) * 11 % NNC_LANES)
#define NNC_PICK_COLLECT(i, k) ((3 * (i) + (k)) % NNC_LANES)
#define NNC_OWNER(i, j) (((j) * NNC_LANES + (i)) % 3)
#define NNC_PICK_OWNER_1(i, j) ((i) + NNC_LANES * (NNC_OWNER(i, j) == 1))
#define NNC_PICK_OWNER_2(i, j) ((i) + NNC_LANES * (NNC_OWNER(i, j) == 2))
#define NNC_PICK_HOLDER_1(i, k) ((i) + NNC_LANES * (NNC_OWNER(i, 1) == (k)))
#define NNC_PICK_HOLDER_2(i, k) ((i) + NNC_LANES * (NNC_OWNER(i, 2) == (k)))
#define NNC_BLEND_THREE(v, pick, n) NNC_SHUFFLE(NNC_SHUFFLE(v[0], v[1], pick##_1, n), v[2], pick##_2, n)
#define NNC_PERMUTE(v, pick, k) NNC_SHUFFLE(v[k], v[k], pick, k)

// Reorders 2, 3 or 4 vectors so that, laid end to end, they hold lane 0 of each, then lane 1 of each, and so on.
NNC_INLINE void vinterleave(vf *v, int count) {
  if (count == 3) {
    const vf spread[] =
        {NNC_PERMUTE(v, NNC_PICK_SPREAD, 0), NNC_PERMUTE(v, NNC_PICK_SPREAD, 1), NNC_PERMUTE(v, NNC_PICK_SPREAD, 2)};
    v[0] = NNC_BLEND_THREE(spread, NNC_PICK_OWNER, 0);
    v[1] = NNC_BLEND_THREE(spread, NNC_PICK_OWNER, 1);
    v[2] = NNC_BLEND_THREE(spread, NNC_PICK_OWNER, 2);
    return;
  }
  if (count == 4) {
    vzip(&v[0], &v[2]);
    vzip(&v[1], &v[3]);
    vzip(&v[2], &v[3]);
  }
  vzip(&v[0], &v[1]);
}

// The inverse of vinterleave.
NNC_INLINE void vdeinterleave(vf *v, int count) {
  if (count == 3) {
    const vf spread[] = {NNC_BLEND_THREE(v, NNC_PICK_HOLDER, 0), NNC_BLEND_THREE(v, NNC_PICK_HOLDER, 1),
                         NNC_BLEND_THREE(v, NNC_PICK_HOLDER, 2)};
    v[0] = NNC_PERMUTE(spread, NNC_PICK_COLLECT, 0);
    v[1] = NNC_PERMUTE(spread, NNC_PICK_COLLECT, 1);
    v[2] = NNC_PERMUTE(spread, NNC_PICK_COLLECT, 2);
    return;
  }
  vunzip(&v[0], &v[1]);
  if (count == 4) {
    vunzip(&v[2], &v[3]);
    vunzip(&v[0], &v[2]);
    vunzip(&v[1], &v[3]);
  }
}

#endif
