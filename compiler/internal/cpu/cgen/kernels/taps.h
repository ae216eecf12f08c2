// The weights of a window, which have 16 bits if the prelude defines HALF_IS_BFLOAT16.
#ifndef NNC_TAPS_H
#define NNC_TAPS_H

#ifdef HALF_IS_BFLOAT16
#include "half.h"
typedef half_weight tap_weight;
#define vload_taps vload_half
#else
typedef float tap_weight;
#define vload_taps vload
#endif

#endif
