// Winograd's transforms mix all the inputs of a patch. So one that is not finite, or that dwarfs what some window
// holds, would reach outputs that do not depend on it. This file finds such patches, and convolves them directly.
//
// Sizes are compared as energies, the sums of squares. Those cost one multiply-add for an input, keep NaN, and overflow
// long before a transform would.
#ifndef NNC_WINOGRAD_OUTLIERS_H
#define NNC_WINOGRAD_OUTLIERS_H

// A patch may have so many times the energy of its faintest window. Rounding errors grow with the root of this.
#define MOST_CONTRAST 4096.0f

// Sums start here, and so never pass through denormals, which some processors are slow at.
NNC_INLINE vf no_energy(void) { return vsplat(0x1p-100f); }

NNC_INLINE vf line_energy(const vf *line) {
  vf sum = no_energy();
  NNC_UNROLL for (int i = 0; i < POINTS_Y; i++) sum += line[i] * line[i];
  return sum;
}

// Each window of a patch holds one of these few pixels, so none is fainter than the faintest of them.
NNC_INLINE float faintest_probe(const winograd_params *p, const patch_pixels *pixels, patch at) {
  enum { DOWN = (PATCH_Y + TAPS_Y - 1) / TAPS_Y, PROBES = DOWN * ((PATCH_X + TAPS_X - 1) / TAPS_X) };
  const int64_t last_y = imax(p->y.input - 1 + p->y.before - at.y, 0);
  const int64_t last_x = imax(p->x.input - 1 + p->x.before - at.x, 0);
  const float *probes[PROBES];
  vf sums[PROBES];
  NNC_UNROLL for (int k = 0; k < PROBES; k++) {
    probes[k] = pixels->at[imin((k / DOWN + 1) * TAPS_X - 1, last_x)][imin((k % DOWN + 1) * TAPS_Y - 1, last_y)];
    sums[k] = no_energy();
  }
  NNC_ROLLED for (int64_t c = 0; c + NNC_LANES <= p->channels; c += NNC_LANES) {
    NNC_UNROLL for (int k = 0; k < PROBES; k++) sums[k] += vload(probes[k] + c) * vload(probes[k] + c);
  }
  float faintest = __builtin_inff();
  NNC_UNROLL for (int k = 0; k < PROBES; k++) {
    const float energy = vsum_lanes(sums[k]);
    faintest = energy < faintest ? energy : faintest;
  }
  return faintest;
}

// A window of zeros, as in padding or after a ReLU, says nothing of the image's scale. It counts as one pixel of ones.
NNC_INLINE float faintest_window(const winograd_params *p, const patch_pixels *pixels, patch at) {
  float energies[POINTS_X][POINTS_Y], faintest = __builtin_inff();
  NNC_ROLLED for (int point = 0; point < POINTS; point++) {
    const float *pixel = pixels->at[point / POINTS_Y][point % POINTS_Y];
    vf sum = {0};
    NNC_ROLLED for (int64_t wanted = 0; wanted < p->channels; wanted += NNC_LANES) {
      const vf x = vload(pixel + moved_inside(wanted, NNC_LANES, p->channels));
      sum += x * x;
    }
    energies[point / POINTS_Y][point % POINTS_Y] = vsum_lanes(sum);
  }
  NNC_ROLLED for (int64_t y = 0; y < imin(PATCH_Y, p->y.output - at.y); y++) {
    NNC_ROLLED for (int64_t x = 0; x < imin(PATCH_X, p->x.output - at.x); x++) {
      float energy = 0;
      NNC_ROLLED for (int tap = 0; tap < TAPS; tap++) energy += energies[x + tap % TAPS_X][y + tap / TAPS_X];
      if (energy == 0) energy = (float)p->channels;
      faintest = energy < faintest ? energy : faintest;
    }
  }
  return faintest;
}

// An energy that is infinite or NaN is less than nothing, so its patch has outliers.
NNC_INLINE int has_outliers(const winograd_params *p, const patch_pixels *pixels, patch at, vf energies) {
  const float energy = vsum_lanes(energies);
  if (__builtin_expect(energy < MOST_CONTRAST * faintest_probe(p, pixels, at), 1)) return 0;
  return !(energy < MOST_CONTRAST * faintest_window(p, pixels, at));
}

// The taps are those of one panel.
NNC_INLINE void convolve_patch(const winograd_params *p, void *const *args, const tap_weight *taps, const float *zeros,
                               int64_t panel, patch at) {
  const output o = output_of_batch(&p->output, args, at.image);
  const float *image = (const float *)args[1] + batch_offset(&p->output, &p->input, at.image);
  const int64_t vectors = imin(TILE_VECTORS, ceil_div(p->output.columns, NNC_LANES) - panel * TILE_VECTORS);
  NNC_ROLLED for (int64_t y = at.y; y < imin(at.y + PATCH_Y, p->y.output); y++) {
    NNC_ROLLED for (int64_t x = at.x; x < imin(at.x + PATCH_X, p->x.output); x++) {
      vf sums[TILE_VECTORS] = {{0}}, stored[TILE_VECTORS];
      NNC_ROLLED for (int tap = 0; tap < TAPS; tap++) {
        const float *pixel = pixel_at(p, image, zeros, y + tap / TAPS_X, x + tap % TAPS_X);
        NNC_ROLLED for (int64_t c = 0; c < p->channels; c++) {
          const tap_weight *weights = taps + (c * TAPS + tap) * PANEL;
          NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[v] += pixel[c] * vload_taps(weights + v * NNC_LANES);
        }
      }
      NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) stored[v] = sums[v];
      NNC_ROLLED for (int64_t v = 0; v < vectors; v++) {
        const int64_t column = panel_column(panel, v, p->output.columns);
        finish_vector(&p->output, &o, stored[v], y * p->x.output + x, column, NNC_LANES);
      }
    }
  }
}

#endif
