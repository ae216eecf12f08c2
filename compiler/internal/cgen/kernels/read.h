// The ways to read elements of type READ_TYPE as float vectors. It is included once for each type,
// and defines names such as read_strided_float. Lanes past count hold zero or a copy.
#include "shuffle.h"

#define READER_OF(access, type) read_##access##_##type
#define READER_EXPANDED(access, type) READER_OF(access, type)
#define READER(access) READER_EXPANDED(access, READ_TYPE)
#define NNC_LANE_AT(i, step) (float)p[(i) * (step)]
#define NNC_INTEGER_AT(i, step) (int32_t)p[(i) * (step)]
#define NNC_PICK_ALTERNATE(i, unused) (2 * (i) + (2 * (i) >= NNC_LANES))

NNC_INLINE vf READER(strided)(const READ_TYPE *p, int64_t step, int64_t count) {
  if (__builtin_constant_p(count) && count == NNC_LANES) return (vf){NNC_EACH_LANE(NNC_LANE_AT, step)};
  float lanes[NNC_LANES] = {0};
  NNC_ROLLED for (int64_t i = 0; i < count; i++) lanes[i] = (float)p[i * step];
  return vload(lanes);
}

// The step is 0.
NNC_INLINE vf READER(repeated)(const READ_TYPE *p, NNC_UNUSED int64_t step, NNC_UNUSED int64_t count) { return vsplat((float)*p); }

// The step is 1.
NNC_INLINE vf READER(adjacent)(const READ_TYPE *p, NNC_UNUSED int64_t step, int64_t count) {
  if (__builtin_types_compatible_p(READ_TYPE, float)) return vload_part((const float *)p, count);
  if (count < NNC_LANES || sizeof(READ_TYPE) > 4) return READER(strided)(p, 1, count);
  return __builtin_convertvector((vi){NNC_EACH_LANE(NNC_INTEGER_AT, 1)}, vf);
}

// The step is 2. The second load starts one element early, so as not to pass the last one.
NNC_INLINE vf READER(alternate)(const READ_TYPE *p, NNC_UNUSED int64_t step, int64_t count) {
  if (count < NNC_LANES) return READER(strided)(p, 2, count);
  return NNC_SHUFFLE(READER(adjacent)(p, 1, NNC_LANES), READER(adjacent)(p + NNC_LANES - 1, 1, NNC_LANES), NNC_PICK_ALTERNATE, 0);
}

// Reads a whole vector from each of several lines that start at adjacent elements.
NNC_INLINE void READER(transposed)(vf *v, int lines, const READ_TYPE *p, int64_t step) {
  vf square[NNC_LANES];
  NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) square[i] = READER(adjacent)(p + i * step, 1, lines);
  vtranspose(square);
  NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) if (i < lines) v[i] = square[i];
}

// Likewise, where the step is the number of lines, from 2 to 4.
NNC_INLINE void READER(interleaved)(vf *v, int lines, const READ_TYPE *p, NNC_UNUSED int64_t step) {
  NNC_UNROLL for (int i = 0; i < 4; i++) if (i < lines) v[i] = READER(adjacent)(p + i * NNC_LANES, 1, NNC_LANES);
  vdeinterleave(v, lines);
}

#undef READ_TYPE
