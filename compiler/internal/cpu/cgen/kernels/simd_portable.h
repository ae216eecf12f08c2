// The operations that simd.h asks for, in GNU C alone.

NNC_INLINE vf vload_part(const any_float *p, int64_t count) {
  if (count == NNC_LANES) return vload(p);
  vf x = {0};
  for (int i = 0; i < NNC_LANES && i < count; i++) x[i] = p[i];
  return x;
}

NNC_INLINE void vstore_part(any_float *p, vf x, int64_t count) {
  if (count == NNC_LANES) {
    vstore(p, x);
    return;
  }
  for (int i = 0; i < NNC_LANES && i < count; i++) p[i] = x[i];
}

// No constraint names a vector register on every machine. Only those that fuse products need the trip through memory.
NNC_INLINE vf vkeep(vf x) {
#if !defined(__x86_64__) || defined(__FMA__)
  __asm__("" : "+m"(x));
#endif
  return x;
}

NNC_INLINE vf vselect(vi mask, vf yes, vf no) { return vblend_bits(mask, yes, no); }
NNC_INLINE vf vmax_or_second(vf a, vf b) { return vselect(a > b, a, b); }
NNC_INLINE vf vmin_or_second(vf a, vf b) { return vselect(a < b, a, b); }
NNC_INLINE vf vat_least(vf x, float low) { return vmax_or_second(vsplat(low), x); }
NNC_INLINE vf vat_most(vf x, float high) { return vmin_or_second(vsplat(high), x); }

#define NNC_UNARY(name, function)                              \
  NNC_INLINE vf name(vf x) {                                   \
    for (int i = 0; i < NNC_LANES; i++) x[i] = function(x[i]); \
    return x;                                                  \
  }

NNC_UNARY(vsqrt, __builtin_sqrtf)
NNC_UNARY(vround, __builtin_rintf)
NNC_UNARY(vfloor, __builtin_floorf)
NNC_UNARY(vceil, __builtin_ceilf)
