// The one-dimensional transforms of Winograd's F(SIDE, 3), on the points 0, 1, -1, 2, -2, 1/2, -1/2 (as many as needed)
// and infinity. The weights' transform is applied when they are packed.
#ifndef NNC_WINOGRAD_TRANSFORMS_H
#define NNC_WINOGRAD_TRANSFORMS_H

enum { POINTS = SIDE + 2 };

#if SIDE == 2

NNC_INLINE void transform_input(vf *to, const vf *d) {
  to[0] = d[0] - d[2];
  to[1] = d[1] + d[2];
  to[2] = d[2] - d[1];
  to[3] = d[1] - d[3];
}

NNC_INLINE void transform_output(vf *to, const vf *m) {
  to[0] = m[0] + m[1] + m[2];
  to[1] = m[1] - m[2] - m[3];
}

#elif SIDE == 4

NNC_INLINE void transform_input(vf *to, const vf *d) {
  vf even1 = d[4] - 4 * d[2], odd1 = d[3] - 4 * d[1];
  vf even2 = d[4] - d[2], odd2 = d[3] - d[1];
  to[0] = 4 * (d[0] - d[2]) + even2;
  to[1] = even1 + odd1;
  to[2] = even1 - odd1;
  to[3] = even2 + 2 * odd2;
  to[4] = even2 - 2 * odd2;
  to[5] = d[5] - d[3] - 4 * odd2;
}

NNC_INLINE void transform_output(vf *to, const vf *m) {
  vf even1 = m[1] + m[2], odd1 = m[1] - m[2];
  vf even2 = m[3] + m[4], odd2 = m[3] - m[4];
  to[0] = m[0] + even1 + even2;
  to[1] = odd1 + 2 * odd2;
  to[2] = even1 + 4 * even2;
  to[3] = odd1 + 8 * odd2 + m[5];
}

#elif SIDE == 6

NNC_INLINE void transform_input(vf *to, const vf *d) {
  vf even1 = d[2] + d[6] - 4.25f * d[4], odd1 = d[1] + d[5] - 4.25f * d[3];
  vf even2 = d[6] + 0.25f * d[2] - 1.25f * d[4], odd2 = d[5] + 0.25f * d[1] - 1.25f * d[3];
  vf even3 = d[6] + 4 * d[2] - 5 * d[4], odd3 = d[5] + 4 * d[1] - 5 * d[3];
  to[0] = d[0] - d[6] + 5.25f * (d[4] - d[2]);
  to[1] = even1 + odd1;
  to[2] = even1 - odd1;
  to[3] = even2 + 2 * odd2;
  to[4] = even2 - 2 * odd2;
  to[5] = even3 + 0.5f * odd3;
  to[6] = even3 - 0.5f * odd3;
  to[7] = d[7] - d[1] + 5.25f * (d[3] - d[5]);
}

NNC_INLINE void transform_output(vf *to, const vf *m) {
  vf even1 = m[1] + m[2], odd1 = m[1] - m[2];
  vf even2 = m[3] + m[4], odd2 = m[3] - m[4];
  vf even3 = m[5] + m[6], odd3 = m[5] - m[6];
  to[0] = m[0] + even1 + even2 + even3;
  to[1] = odd1 + 2 * odd2 + 0.5f * odd3;
  to[2] = even1 + 4 * even2 + 0.25f * even3;
  to[3] = odd1 + 8 * odd2 + 0.125f * odd3;
  to[4] = even1 + 16 * even2 + 0.0625f * even3;
  to[5] = odd1 + 32 * odd2 + 0.03125f * odd3 + m[7];
}

#endif
#endif
