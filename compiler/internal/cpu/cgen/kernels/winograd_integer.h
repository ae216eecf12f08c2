// What winograd_transforms.h defines, for 8-bit codes, three taps, and 4 or 6 points. The results are exact.
//
// Inputs are transformed in 16 bits, two channels to a lane: they grow at most a hundredfold. The weights' transform
// has been scaled to whole numbers, so the output's gives a multiple of each sum. That may wrap in 32 bits on the way.
// The prelude defines the multiple as 2^WINOGRAD_SHIFT times an odd number, whose inverse modulo 2^32 is
// WINOGRAD_INVERSE. So a sum is recovered if it fits the bits that the shift leaves, which the schedule checks against
// the weights.
#ifndef NNC_WINOGRAD_INTEGER_H
#define NNC_WINOGRAD_INTEGER_H

enum { MOST_POINTS = 6 };

NNC_INLINE vf vload_channels(const input_element *p, int zero) { return (vf)vload_input_pairs(p, zero); }

NNC_INLINE void transform_input(vf *to, const vf *line, int points) {
  vs d[MOST_POINTS];
  NNC_UNROLL for (int i = 0; i < points; i++) d[i] = (vs)line[i];
  if (points == 1) {
    to[0] = line[0];
  } else if (points == 4) {
    to[0] = (vf)(d[0] - d[2]);
    to[1] = (vf)(d[1] + d[2]);
    to[2] = (vf)(d[2] - d[1]);
    to[3] = (vf)(d[3] - d[1]);
  } else {
    vs even1 = d[4] - 4 * d[2], odd1 = d[3] - 4 * d[1];
    vs even2 = d[4] - d[2], odd2 = 2 * (d[3] - d[1]);
    to[0] = (vf)(4 * (d[0] - d[2]) + even2);
    to[1] = (vf)(even1 + odd1);
    to[2] = (vf)(even1 - odd1);
    to[3] = (vf)(even2 + odd2);
    to[4] = (vf)(even2 - odd2);
    to[5] = (vf)(d[5] - d[3] - 2 * odd2);
  }
}

NNC_INLINE void transform_output(vf *to, const vf *line, int points, NNC_UNUSED int outputs) {
  vu m[MOST_POINTS];
  NNC_UNROLL for (int i = 0; i < points; i++) m[i] = (vu)line[i];
  if (points == 1) {
    to[0] = line[0];
  } else if (points == 4) {
    to[0] = (vf)(m[0] + m[1] + m[2]);
    to[1] = (vf)(m[1] - m[2] + m[3]);
  } else {
    vu even1 = m[1] + m[2], odd1 = m[1] - m[2], even2 = m[3] + m[4], odd2 = m[3] - m[4];
    to[0] = (vf)(m[0] + even1 + even2);
    to[1] = (vf)(odd1 + 2 * odd2);
    to[2] = (vf)(even1 + 4 * even2);
    to[3] = (vf)(odd1 + 8 * odd2 + 2 * m[5]); // with this factor in them, the weights would not fit 16 bits
  }
}

NNC_INLINE vf transformed_sum(vf x) { return (vf)((vi)((vu)x * WINOGRAD_INVERSE) >> WINOGRAD_SHIFT); }

#endif
