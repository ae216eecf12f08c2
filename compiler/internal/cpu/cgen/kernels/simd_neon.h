// The operations that simd.h asks for, on AArch64. Assembly stands in for builtins on which gcc and clang disagree.

NNC_INLINE vf vload_part(const any_float *p, int64_t count) {
  if (count == NNC_LANES) return vload(p);
  vf x = {0};
  if (count > 0) x[0] = p[0];
  if (count > 1) x[1] = p[1];
  if (count > 2) x[2] = p[2];
  return x;
}

NNC_INLINE void vstore_part(any_float *p, vf x, int64_t count) {
  if (count == NNC_LANES) {
    vstore(p, x);
    return;
  }
  if (count > 0) p[0] = x[0];
  if (count > 1) p[1] = x[1];
  if (count > 2) p[2] = x[2];
}

NNC_INLINE vf vkeep(vf x) {
  __asm__("" : "+w"(x));
  return x;
}

#define NNC_BOUND(name, instruction)                                                          \
  NNC_INLINE vf name(vf x, float bound) {                                                     \
    vf result;                                                                                \
    __asm__(instruction " %0.4s, %1.4s, %2.4s" : "=w"(result) : "w"(x), "w"(vsplat(bound)));  \
    return result;                                                                            \
  }
#define NNC_UNARY(name, instruction)                \
  NNC_INLINE vf name(vf x) {                        \
    __asm__(instruction " %0.4s, %0.4s" : "+w"(x)); \
    return x;                                       \
  }

NNC_BOUND(vat_least, "fmax")
NNC_BOUND(vat_most, "fmin")
NNC_UNARY(vsqrt, "fsqrt")
NNC_UNARY(vround, "frintn")
NNC_UNARY(vfloor, "frintm")
NNC_UNARY(vceil, "frintp")

NNC_INLINE vf vselect(vi mask, vf yes, vf no) { return vblend_bits(mask, yes, no); }
NNC_INLINE vf vmax_or_second(vf a, vf b) { return vselect(a > b, a, b); }
NNC_INLINE vf vmin_or_second(vf a, vf b) { return vselect(a < b, a, b); }
