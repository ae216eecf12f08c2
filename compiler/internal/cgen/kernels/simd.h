// Vectors of NNC_LANES floats, on GNU vector types. No intrinsics header is used: it would cost more than a kernel to compile.
#ifndef NNC_SIMD_H
#define NNC_SIMD_H

#define NNC_LANES 8

typedef float vf __attribute__((vector_size(4 * NNC_LANES)));
typedef int32_t vi __attribute__((vector_size(4 * NNC_LANES))); // also a mask: each lane is 0 or -1
typedef float vf_unaligned __attribute__((vector_size(4 * NNC_LANES), aligned(4), may_alias));

NNC_INLINE vf vsplat(float x) { return x - (vf){0}; }
NNC_INLINE vf vload(const float *p) { return *(const vf_unaligned *)p; }
NNC_INLINE void vstore(float *p, vf x) { *(vf_unaligned *)p = x; }

NNC_INLINE vi vfirst_lanes(int64_t count) { return (vi){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count; }

// The first count lanes, from 0 to NNC_LANES. Memory past them is not touched; loads give zero there.
NNC_INLINE vf vload_part(const float *p, int64_t count) {
  return __builtin_ia32_maskloadps256((const vf *)p, vfirst_lanes(count));
}
NNC_INLINE void vstore_part(float *p, vf x, int64_t count) {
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

// Stops the compiler from folding a load into each instruction that uses it, which would repeat the load.
NNC_INLINE vf vkeep(vf x) {
  __asm__("" : "+x"(x));
  return x;
}

// The greater or lesser, and b if either is NaN.
NNC_INLINE vf vmax_or_second(vf a, vf b) { return __builtin_ia32_maxps256(a, b); }
NNC_INLINE vf vmin_or_second(vf a, vf b) { return __builtin_ia32_minps256(a, b); }

NNC_INLINE vf vselect(vi mask, vf yes, vf no) { return (vf)((mask & (vi)yes) | (~mask & (vi)no)); }

// NaN if either is.
NNC_INLINE vf vmax(vf a, vf b) { return (vf)((vi)vmax_or_second(a, b) | (a != a)); }
NNC_INLINE vf vmin(vf a, vf b) { return (vf)((vi)vmin_or_second(a, b) | (a != a)); }

#endif
