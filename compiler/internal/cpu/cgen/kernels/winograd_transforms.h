// The one-dimensional transforms of Winograd's algorithm, which gets points - taps + 1 outputs from as many products as
// it has points. Those are 0, then the pairs 1 and -1, 2 and -2, 1/2 and -1/2, as many as needed, and infinity.
// An axis with one tap has one point, and is not transformed. The weights' transform is applied when they are packed.
#ifndef NNC_WINOGRAD_TRANSFORMS_H
#define NNC_WINOGRAD_TRANSFORMS_H

enum { MOST_POINTS = 8 };

NNC_INLINE vf vload_channels(const input_element *p, int zero) { return vload_input(p, zero, NNC_LANES); }

NNC_INLINE void transform_input(vf *to, const vf *d, int points) {
  if (points == 1) {
    to[0] = d[0];
  } else if (points == 4) {
    to[0] = d[0] - d[2];
    to[1] = d[1] + d[2];
    to[2] = d[2] - d[1];
    to[3] = d[3] - d[1];
  } else if (points == 6) {
    vf even1 = d[4] - 4 * d[2], odd1 = d[3] - 4 * d[1];
    vf even2 = d[4] - d[2], odd2 = d[3] - d[1];
    to[0] = 4 * (d[0] - d[2]) + even2;
    to[1] = even1 + odd1;
    to[2] = even1 - odd1;
    to[3] = even2 + 2 * odd2;
    to[4] = even2 - 2 * odd2;
    to[5] = d[5] - d[3] - 4 * odd2;
  } else {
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
}

// Output i is the sum of each product times its point to the power i.
NNC_INLINE void transform_output(vf *to, const vf *m, int points, int outputs) {
  if (points == 1) {
    to[0] = m[0];
    return;
  }
  NNC_UNROLL for (int i = 0; i < outputs; i++) {
    float power = (float)(1 << i);
    vf sum = i % 2 ? m[1] - m[2] : m[1] + m[2];
    if (points > 4) sum += power * (i % 2 ? m[3] - m[4] : m[3] + m[4]);
    if (points > 6) sum += 1 / power * (i % 2 ? m[5] - m[6] : m[5] + m[6]);
    if (i == 0) sum += m[0];
    if (i == outputs - 1) sum += m[points - 1];
    to[i] = sum;
  }
}

NNC_INLINE vf transformed_sum(vf x) { return x; }

#endif
