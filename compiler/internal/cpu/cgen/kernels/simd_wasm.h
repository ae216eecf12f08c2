// The operations that simd.h asks for, in WebAssembly's vectors of 128 bits.

NNC_INLINE vf vload_part(const any_float *p, int64_t count) {
  if (count == 4) return vload(p);
  vf x = {0};
  if (count > 0) x[0] = p[0];
  if (count > 1) x[1] = p[1];
  if (count > 2) x[2] = p[2];
  return x;
}

NNC_INLINE void vstore_part(any_float *p, vf x, int64_t count) {
  if (count == 4) {
    vstore(p, x);
    return;
  }
  if (count > 0) p[0] = x[0];
  if (count > 1) p[1] = x[1];
  if (count > 2) p[2] = x[2];
}

// Nothing fuses a product into a sum here.
NNC_INLINE vf vkeep(vf x) { return x; }

NNC_INLINE vf vselect(vi mask, vf yes, vf no) { return vblend_bits(mask, yes, no); }
NNC_INLINE vf vmax_or_second(vf a, vf b) { return __builtin_wasm_pmax_f32x4(b, a); }
NNC_INLINE vf vmin_or_second(vf a, vf b) { return __builtin_wasm_pmin_f32x4(b, a); }
NNC_INLINE vf vat_least(vf x, float low) { return vmax_or_second(vsplat(low), x); }
NNC_INLINE vf vat_most(vf x, float high) { return vmin_or_second(vsplat(high), x); }

NNC_INLINE vf vsqrt(vf x) { return __builtin_wasm_sqrt_f32x4(x); }
NNC_INLINE vf vround(vf x) { return __builtin_wasm_nearest_f32x4(x); }
NNC_INLINE vf vfloor(vf x) { return __builtin_wasm_floor_f32x4(x); }
NNC_INLINE vf vceil(vf x) { return __builtin_wasm_ceil_f32x4(x); }
