// Direct convolution of 8-bit codes into int32 sums. A matrix product is one with a single tap, whose rows lie along y.
// Tasks, bands and runs are as in conv.h, but every band is staged, in the form that dot.h multiplies.
//
// A packed panel is a word for each column, and then its weights as int8, a step of dot.h to a lane. Each run is padded
// with zeros to whole steps. With steps of 2 the word is the column's zero point, twice over, and the panel is widened
// into scratch before use. With steps of 4 the weights have no zero point, and the word is their sum.
//
// With HAS_EXTRA_STEPS, weights that could saturate a step have been moved out of it. The panels are then followed by
// the index of the first extra step of each of their vectors, one index more, and the extra steps.
#include "input.h"
#include "tile.h"
#include "window.h"

typedef struct {
  output_params output;
  matrix_strides input; // the column stride is that of channels
  window_axis y, x;
  int64_t groups, channels;
  int64_t line; // the step along y in a staged band
  int64_t outer_runs, outer_step, inner_runs, inner_step, run_steps;
  int64_t band_rows, block_panels;
  int64_t band_offset; // bytes of scratch ahead of the band
} integer_conv_params;

typedef struct {
  int32_t outer, inner, element; // where in the window it reads
  float weights[NNC_LANES];
} extra_step;

enum { STAGED_TOGETHER = STEP_ELEMENTS * NNC_LANES };

// Pairs are centred here. Bytes only move to the tile's range, and the sums start from a correction.
NNC_INLINE int staging_shift(NNC_UNUSED int zero) {
#if STEP_ELEMENTS == 2
  return zero;
#else
  return (INPUT_IS_SIGNED ? INT8_MIN : 0) - LOWEST_TILE_ELEMENT;
#endif
}

NNC_INLINE void stage_codes(tile_element *to, const input_element *from, int64_t step, int64_t count, int zero) {
  if (step != 1 || count < STAGED_TOGETHER) {
    for (int64_t i = 0; i < count; i++) to[i] = (tile_element)(from[i * step] - staging_shift(zero));
    return;
  }
  for (int64_t wanted = 0; wanted < count; wanted += STAGED_TOGETHER) {
    const int64_t i = moved_inside(wanted, STAGED_TOGETHER, count);
#if STEP_ELEMENTS == 2
    const vs staged = vload_input_pairs(from + i, zero);
#else
    vb staged;
    __builtin_memcpy(&staged, from + i, sizeof staged);
    staged -= (uint8_t)staging_shift(zero);
#endif
    __builtin_memcpy(to + i, &staged, sizeof staged);
  }
}

NNC_INLINE void stage_padding(tile_element *to, int64_t count, int zero) {
  __builtin_memset(to, zero - staging_shift(zero), sizeof *to * count);
}

NNC_INLINE void stage_line(const integer_conv_params *p, tile_element *to, const input_element *from, int zero) {
  const int64_t width = window_span(&p->x, p->x.output), first = imin(p->x.before, width);
  const int64_t count = imin(p->x.input, width - first);
  stage_padding(to, first * p->channels, zero);
  to += first * p->channels;
  if (p->input.column == 1 && p->x.step == p->channels) {
    stage_codes(to, from, 1, count * p->channels, zero);
  } else {
    for (int64_t x = 0; x < count; x++) {
      stage_codes(to + x * p->channels, from + x * p->x.step, p->input.column, p->channels, zero);
    }
  }
  stage_padding(to + count * p->channels, (width - first - count) * p->channels, zero);
}

NNC_INLINE void stage_band(const integer_conv_params *p, tile_element *to, const input_element *image,
                           int64_t first_row, int64_t rows, int zero) {
  const int64_t top = first_row * p->y.stride - p->y.before;
  NNC_ROLLED for (int64_t y = top; y < top + window_span(&p->y, rows); y++, to += p->line) {
    if (y < 0 || y >= p->y.input) {
      stage_padding(to, p->line, zero);
    } else {
      stage_line(p, to, image + y * p->y.step, zero);
    }
  }
}

NNC_INLINE void widen_panel(float *to, const float *packed, int64_t steps) {
  vs zeros[TILE_VECTORS];
  NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) zeros[v] = (vs)vload(packed + v * NNC_LANES);
  const int8_t *from = (const int8_t *)(packed + PANEL);
  NNC_ROLLED for (int64_t k = 0; k < steps; k++, from += 2 * PANEL, to += PANEL) {
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
      vstore(to + v * NNC_LANES, (vf)(vload_code_pairs(from + 2 * v * NNC_LANES, 1) - zeros[v]));
    }
  }
}

NNC_INLINE int64_t panel_steps(const integer_conv_params *p) { return p->outer_runs * p->inner_runs * p->run_steps; }
NNC_INLINE int64_t panel_words(const integer_conv_params *p) {
  return PANEL + panel_steps(p) * (PANEL * STEP_ELEMENTS / 4);
}

NNC_INLINE void add_extra_steps(const integer_conv_params *p, tile *t, const tile_element *const *rows,
                                const float *weights, int64_t panel_in_all) {
  const int64_t panels = p->groups * ceil_div(p->output.columns, PANEL);
  const int32_t *starts = (const void *)(weights + panels * panel_words(p));
  const extra_step *steps = (const void *)(starts + panels * TILE_VECTORS + 1);
  starts += panel_in_all * TILE_VECTORS;
  NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
    NNC_ROLLED for (const extra_step *step = steps + starts[v]; step < steps + starts[v + 1]; step++) {
      const int64_t at = (p->outer_runs > 1) * step->outer * p->outer_step +
                         (p->inner_runs > 1) * step->inner * p->inner_step + step->element;
      const vf w = vload(step->weights);
      NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) TILE_ACCUMULATE(t->at[r][v], vsplat_step(rows[r] + at), w);
    }
  }
}

NNC_INLINE void integer_conv_panel(const integer_conv_params *p, const output *o, const tile_element *band,
                                   const float *weights, float *widened, int64_t group, int64_t panel,
                                   int64_t first_pixel, int64_t pixels, int zero) {
  const int64_t panel_in_all = group * ceil_div(p->output.columns, PANEL) + panel;
  const float *packed = weights + panel_in_all * panel_words(p);
  if (STEP_ELEMENTS == 2) widen_panel(widened, packed, panel_steps(p));
  prefetcher ahead =
      prefetch_from(packed, panel_words(p), PANEL * STEP_ELEMENTS / 4, ceil_div(p->band_rows * p->x.output, TILE_ROWS));
  NNC_ROLLED for (int64_t wanted = 0; wanted < pixels; wanted += TILE_ROWS) {
    const int64_t first = moved_inside(wanted, TILE_ROWS, pixels), pixel = p->x.stride * p->channels;
    int64_t x = (uint64_t)first % p->x.output;
    int64_t offset = (uint64_t)first / p->x.output * p->y.stride * p->line + x * pixel;
    const tile_element *rows[TILE_ROWS];
    NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
      rows[r] = band + offset;
      if (pixels < TILE_ROWS && r + 1 >= pixels) continue;
      offset += pixel;
      if (++x == p->x.output) {
        x = 0;
        offset += p->y.stride * p->line - p->x.output * pixel;
      }
    }
    tile_expect(&p->output, o, first_pixel + first, panel);
    tile t;
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
      const vu correction = (vu)vload(packed + v * NNC_LANES) * (uint32_t)(staging_shift(zero) - zero);
      NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) t.at[r][v] = (vf)correction;
    }
    const float *w = STEP_ELEMENTS == 2 ? widened : packed + PANEL;
    NNC_ROLLED for (int64_t outer = 0; outer < p->outer_runs; outer++) {
      NNC_ROLLED for (int64_t inner = 0; inner < p->inner_runs; inner++, w += p->run_steps * PANEL) {
        tile_multiply(&t, rows, outer * p->outer_step + inner * p->inner_step, p->run_steps, w, &ahead);
      }
    }
    if (HAS_EXTRA_STEPS) add_extra_steps(p, &t, rows, weights, panel_in_all);
    tile_finish(&p->output, o, &t, first_pixel + first, pixels, panel);
  }
}

NNC_INLINE int integer_conv_tasks(const integer_conv_params *p, void *const *args, int64_t begin, int64_t end,
                                  void *scratch) {
  const int64_t panels = ceil_div(p->output.columns, PANEL), column_blocks = ceil_div(panels, p->block_panels);
  const int64_t bands = ceil_div(p->y.output, p->band_rows);
  // The last band is short, but not shorter than a tile.
  const int64_t fewest_rows = imin(ceil_div(TILE_ROWS, p->x.output), p->band_rows);
  const int zero = input_zero(args);
  tile_element *band = (tile_element *)((char *)scratch + p->band_offset);
  for (int64_t task = begin; task < end; task++) {
    const int64_t first_panel = task % column_blocks * p->block_panels, batch = task / column_blocks / bands;
    const int64_t first_row = imin(task / column_blocks % bands * p->band_rows, p->y.output - fewest_rows);
    const int64_t rows =
        p->y.output % p->band_rows ? imax(imin(p->y.output - first_row, p->band_rows), fewest_rows) : p->band_rows;
    if (task == begin || first_panel == 0) {
      stage_band(p, band, (const input_element *)args[1] + batch_offset(&p->output, &p->input, batch), first_row, rows,
                 zero);
    }
    const output o = output_of_batch(&p->output, args, batch);
    NNC_ROLLED for (int64_t panel = first_panel; panel < imin(first_panel + p->block_panels, panels); panel++) {
      integer_conv_panel(p, &o, band, args[2], scratch, batch % p->groups, panel, first_row * p->x.output,
                         rows * p->x.output, zero);
    }
  }
  return NNC_KERNEL_OK;
}
