// The operations that simd.h asks for, on AVX-512F. Assembly stands in for builtins on which gcc and clang disagree.

NNC_INLINE uint16_t first_lane_bits(int64_t count) { return (uint16_t)((1u << count) - 1); }

NNC_INLINE vf vload_part(const float *p, int64_t count) {
  return __builtin_ia32_loadups512_mask(p, (vf){0}, first_lane_bits(count));
}
NNC_INLINE void vstore_part(float *p, vf x, int64_t count) {
  __builtin_ia32_storeups512_mask(p, x, first_lane_bits(count));
}

NNC_INLINE vf vkeep(vf x) {
  __asm__("" : "+v"(x));
  return x;
}

// The assembler lists operands backwards.
#define NNC_BINARY(name, instruction)                                      \
  NNC_INLINE vf name(vf a, vf b) {                                         \
    vf result;                                                             \
    __asm__(instruction " %2, %1, %0" : "=v"(result) : "v"(a), "v"(b));    \
    return result;                                                         \
  }
#define NNC_UNARY(name, instruction)          \
  NNC_INLINE vf name(vf x) {                  \
    __asm__(instruction " %0, %0" : "+v"(x)); \
    return x;                                 \
  }

NNC_BINARY(vmax_or_second, "vmaxps")
NNC_BINARY(vmin_or_second, "vminps")
NNC_UNARY(vsqrt, "vsqrtps")
NNC_UNARY(vround, "vrndscaleps $8,")
NNC_UNARY(vfloor, "vrndscaleps $9,")
NNC_UNARY(vceil, "vrndscaleps $10,")

NNC_INLINE vf vat_least(vf x, float low) { return vmax_or_second(vsplat(low), x); }
NNC_INLINE vf vat_most(vf x, float high) { return vmin_or_second(vsplat(high), x); }
NNC_INLINE vf vselect(vi mask, vf yes, vf no) { return vblend_bits(mask, yes, no); }
