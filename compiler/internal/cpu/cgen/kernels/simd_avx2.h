// The operations that simd.h asks for, on AVX2.

NNC_INLINE vf vload_part(const any_float *p, int64_t count) {
  if (__builtin_constant_p(count) && count == NNC_LANES) return vload(p);
  return __builtin_ia32_maskloadps256((const vf *)(const void *)p, vfirst_lanes(count));
}

NNC_INLINE void vstore_part(any_float *p, vf x, int64_t count) {
  if (count == NNC_LANES) {
    vstore(p, x);
    return;
  }
  // Masked stores are microcoded on Zen, and take several times as long as this.
  typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));
  quad rest = {x[0], x[1], x[2], x[3]};
  if (count & 4) {
    *(quad *)p = rest;
    rest = (quad){x[4], x[5], x[6], x[7]};
    p += 4;
  }
  if (count & 2) {
    p[0] = rest[0];
    p[1] = rest[1];
    rest = (quad){rest[2], rest[3], rest[2], rest[3]};
    p += 2;
  }
  if (count & 1) p[0] = rest[0];
}

NNC_INLINE vf vkeep(vf x) {
  __asm__("" : "+x"(x));
  return x;
}

NNC_INLINE vf vmax_or_second(vf a, vf b) { return __builtin_ia32_maxps256(a, b); }
NNC_INLINE vf vmin_or_second(vf a, vf b) { return __builtin_ia32_minps256(a, b); }
NNC_INLINE vf vat_least(vf x, float low) { return vmax_or_second(vsplat(low), x); }
NNC_INLINE vf vat_most(vf x, float high) { return vmin_or_second(vsplat(high), x); }
NNC_INLINE vf vselect(vi mask, vf yes, vf no) { return __builtin_ia32_blendvps256(no, yes, (vf)mask); }

// Its builtin's name differs between releases of clang.
NNC_INLINE vf vsqrt(vf x) {
  __asm__("vsqrtps %0, %0" : "+x"(x));
  return x;
}
NNC_INLINE vf vround(vf x) { return __builtin_ia32_roundps256(x, 8); }
NNC_INLINE vf vfloor(vf x) { return __builtin_ia32_roundps256(x, 9); }
NNC_INLINE vf vceil(vf x) { return __builtin_ia32_roundps256(x, 10); }
