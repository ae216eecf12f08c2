// Winograd's transform of weights that are stored as taps, [panel][channel][y][x]. It makes one row of points at a
// time. The prelude defines the two matrices.
#ifndef NNC_WINOGRAD_WEIGHTS_H
#define NNC_WINOGRAD_WEIGHTS_H

// Point j of the row goes to to[j * point], as a panel.
NNC_INLINE void transform_weights(float *to, int64_t point, const tap_weight *taps, int64_t channels, int64_t row) {
  static const float down[POINTS_Y][TAPS_Y] = WEIGHTS_DOWN, across[POINTS_X][TAPS_X] = WEIGHTS_ACROSS;
  vf factors[TAPS_Y];
  NNC_UNROLL for (int y = 0; y < TAPS_Y; y++) factors[y] = vsplat(down[row][y]);
  NNC_ROLLED for (int64_t c = 0; c < channels; c++, taps += TAPS * PANEL, to += PANEL) {
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
      vf line[TAPS_X];
      NNC_UNROLL for (int x = 0; x < TAPS_X; x++) {
        line[x] = factors[0] * vload_taps(taps + x * PANEL + v * NNC_LANES);
        NNC_UNROLL for (int y = 1; y < TAPS_Y; y++) {
          line[x] += factors[y] * vload_taps(taps + (y * TAPS_X + x) * PANEL + v * NNC_LANES);
        }
      }
      // The first and last points take one tap. Those between come in pairs of opposite sign.
      float *at = to + v * NNC_LANES;
      vstore(at, across[0][0] * line[0]);
      if (POINTS_X > 1) vstore(at + (POINTS_X - 1) * point, line[TAPS_X - 1]);
      NNC_UNROLL for (int j = 1; j < POINTS_X - 1; j += 2) {
        vf even = across[j][0] * line[0], odd = across[j][1 % TAPS_X] * line[1 % TAPS_X];
        NNC_UNROLL for (int x = 2; x < TAPS_X; x++) *(x % 2 ? &odd : &even) += across[j][x] * line[x];
        vstore(at + j * point, even + odd);
        vstore(at + (j + 1) * point, even - odd);
      }
    }
  }
}

#endif
