// The first input of a product or window operator: floats, or 8-bit codes if the prelude defines INPUT_CODE, their
// type. It then also defines INPUT_IS_SIGNED, and INPUT_HAS_ZERO if args[3] holds a zero point that may not be 0.
#ifndef NNC_INPUT_H
#define NNC_INPUT_H

#include "output.h"

#ifdef INPUT_CODE
typedef INPUT_CODE input_element;

NNC_INLINE int input_zero(void *const *args) { return INPUT_HAS_ZERO ? *(const input_element *)args[3] : 0; }

// The inputs less their zero point.
NNC_INLINE vf vload_input(const input_element *p, int zero, int64_t lanes) {
  return __builtin_convertvector(vload_some_codes(p, INPUT_IS_SIGNED, lanes) - zero, vf);
}

// Likewise, two for each lane.
NNC_INLINE vs vload_input_pairs(const input_element *p, int zero) {
  return vload_code_pairs(p, INPUT_IS_SIGNED) - (uint16_t)zero;
}
#else
typedef float input_element;

NNC_INLINE int input_zero(NNC_UNUSED void *const *args) { return 0; }
NNC_INLINE vf vload_input(const input_element *p, NNC_UNUSED int zero, int64_t lanes) { return vload_lanes(p, lanes); }
#endif

#endif
