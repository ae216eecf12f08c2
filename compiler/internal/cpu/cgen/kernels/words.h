// Vectors of the types besides float32 that fit a lane: integers, extended to 32 bits, and the bits of 16-bit floats.
// The semantics are those of scalar.h.
#ifndef NNC_WORDS_H
#define NNC_WORDS_H

#include "codes.h"
#include "fixed_point.h"

NNC_INLINE vi vchoose(vi mask, vi yes, vi no) { return (vi)vselect(mask, (vf)yes, (vf)no); }

NNC_INLINE vi vwrap_int8(vu x) { return (vi)(x << 24) >> 24; }
NNC_INLINE vi vwrap_int16(vu x) { return (vi)(x << 16) >> 16; }
NNC_INLINE vi vwrap_int32(vu x) { return (vi)x; }
NNC_INLINE vi vwrap_uint8(vu x) { return (vi)(x & 0xff); }
NNC_INLINE vi vwrap_uint16(vu x) { return (vi)(x & 0xffff); }

// The low 32 bits of truncate_signed(x).
NNC_INLINE vu vtruncate(vf x) {
  const vf low = x - vround(x * 0x1p-32f) * 0x1p32f;
  const vi inside = __builtin_convertvector((vf)((vi)low & (vabs(low) < 0x1p31f)), vi);
  return (vu)(inside | ((vabs(low) == 0x1p31f) & INT32_MIN) | (x >= 0x1p63f));
}

NNC_INLINE vf vfrom_bfloat16(vi x) { return (vf)((vu)x << 16); }

NNC_INLINE vi vto_bfloat16(vf x) {
  const vu bits = (vu)x;
  return vchoose(x != x, (vi)(bits >> 16 | 0x40), (vi)((bits + 0x7fff + (bits >> 16 & 1)) >> 16));
}

NNC_INLINE vf vfrom_float16(vi x) {
  const vi magnitude = x & 0x7fff;
  const vi normal = ((magnitude << 13) + ((127 - 15) << 23)) | ((magnitude >= 0x7c00) & 0x7f800000);
  return vwith_sign(vselect(magnitude < 0x400, __builtin_convertvector(magnitude, vf) * 0x1p-24f, (vf)normal),
                    (vf)((vu)x << 16));
}

NNC_INLINE vi vto_float16(vf x) {
  const vf size = vat_most(vabs(x), 65536);
  const vu bits = (vu)size, normal = (bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  const vi magnitude = vchoose(size < 0x1p-14f, (vi)(size + 0.5f) & 0x7ff, (vi)normal);
  return vchoose(x != x, (vi){0} + 0x7e00, magnitude) | (vi)((vu)x >> 16 & 0x8000);
}

#endif
