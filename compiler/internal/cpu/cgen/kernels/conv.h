// Direct convolution with any window and groups. The batches are images and groups, and a task is a band of output rows
// times a block of panels.
//
// The rows that a band reads are first staged in scratch with their padding, which leaves the tiles no edge to check.
// A window is then a grid of equally long runs of adjacent elements, in the order in which the weights are packed.
#include "tile.h"
#include "window.h"

typedef struct {
  output_params output;
  matrix_strides input; // the column stride is that of channels
  window_axis y, x;
  int64_t channels, planes; // a group's input is staged as [planes][y][x][channels], where one of the two is 1
  int64_t stages;           // if not, the input has no padding and is read where it lies
  int64_t line, pixel;      // steps along y and x in what the tiles read
  int64_t outer_runs, outer_step, inner_runs, inner_step, run;
  int64_t band_rows, block_panels;
} conv_params;

NNC_INLINE void conv_stage_line(const conv_params *p, float *to, const float *from) {
  int64_t width = window_span(&p->x, p->x.output);
  int64_t first = imin(p->x.before, width), count = imin(p->x.input, width - first);
  __builtin_memset(to, 0, sizeof(float) * first * p->channels);
  to += first * p->channels;
  int is_contiguous = p->channels == 1 || p->input.column == 1;
  if (is_contiguous && p->x.step == p->channels) {
    __builtin_memcpy(to, from, sizeof(float) * count * p->channels);
  } else {
    for (int64_t x = 0; x < count; x++) {
      float *pixel = to + x * p->channels;
      if (is_contiguous && p->channels >= NNC_LANES) {
        for (int64_t wanted = 0; wanted < p->channels; wanted += NNC_LANES) {
          int64_t c = moved_inside(wanted, NNC_LANES, p->channels);
          vstore(pixel + c, vload(from + x * p->x.step + c));
        }
        continue;
      }
      for (int64_t c = 0; c < p->channels; c++) pixel[c] = from[x * p->x.step + c * p->input.column];
    }
  }
  __builtin_memset(to + count * p->channels, 0, sizeof(float) * (width - first - count) * p->channels);
}

NNC_INLINE void conv_stage(const conv_params *p, float *to, const float *image, int64_t first_output_row) {
  int64_t top = first_output_row * p->y.stride - p->y.before;
  NNC_ROLLED for (int64_t plane = 0; plane < p->planes; plane++) {
    NNC_ROLLED for (int64_t y = top; y < top + window_span(&p->y, p->band_rows); y++, to += p->line) {
      if (y < 0 || y >= p->y.input) {
        __builtin_memset(to, 0, sizeof(float) * p->line);
      } else {
        conv_stage_line(p, to, image + plane * p->input.column + y * p->y.step);
      }
    }
  }
}

NNC_INLINE void conv_panel(const conv_params *p, const output *o, const float *band, const tile_weight *weights,
                           int64_t panel, int64_t first_pixel) {
  int64_t pixels = p->band_rows * p->x.output;
  prefetcher ahead =
      prefetch_from(weights, p->outer_runs * p->inner_runs * p->run * PANEL, PANEL, ceil_div(pixels, TILE_ROWS));
  // The rows of such a tile lie at constant distances, and need no registers of their own.
  const int keeps_to_a_line = __builtin_constant_p(p->x.output) && p->x.output % TILE_ROWS == 0;
  NNC_ROLLED for (int64_t wanted = 0; wanted < pixels; wanted += TILE_ROWS) {
    int64_t first = moved_inside(wanted, TILE_ROWS, pixels);
    int64_t x = (uint64_t)first % p->x.output;
    int64_t offset = (uint64_t)first / p->x.output * p->y.stride * p->line + x * p->x.stride * p->pixel;
    const float *rows[TILE_ROWS];
    NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
      rows[r] = band + offset;
      if (pixels < TILE_ROWS && r + 1 >= pixels) continue;
      offset += p->x.stride * p->pixel;
      if (!keeps_to_a_line && ++x == p->x.output) {
        x = 0;
        offset += p->y.stride * p->line - p->x.output * p->x.stride * p->pixel;
      }
    }
    tile_expect(&p->output, o, first_pixel + first, panel);
    tile t;
    tile_clear(&t);
    const tile_weight *w = weights;
    NNC_ROLLED for (int64_t outer = 0; outer < p->outer_runs; outer++) {
      NNC_ROLLED for (int64_t inner = 0; inner < p->inner_runs; inner++, w += p->run * PANEL_ROW) {
        tile_multiply(&t, rows, outer * p->outer_step + inner * p->inner_step, p->run, w, &ahead);
      }
    }
    tile_finish(&p->output, o, &t, first_pixel + first, pixels, panel);
  }
}

NNC_INLINE int conv_tasks(const conv_params *p, void *const *args, int64_t begin, int64_t end, void *scratch) {
  int64_t panels = ceil_div(p->output.columns, PANEL), depth = p->outer_runs * p->inner_runs * p->run;
  int64_t column_blocks = ceil_div(panels, p->block_panels), bands = ceil_div(p->y.output, p->band_rows);
  for (int64_t task = begin; task < end; task++) {
    int64_t column_block = task % column_blocks, batch = task / column_blocks / bands;
    int64_t first_row = moved_inside(task / column_blocks % bands * p->band_rows, p->band_rows, p->y.output);
    int64_t group = batch % p->output.batches[BATCH_AXES - 1], first_panel = column_block * p->block_panels;
    const float *image = (const float *)args[1] + batch_offset(&p->output, &p->input, batch);
    if (p->stages && (task == begin || column_block == 0)) conv_stage(p, scratch, image, first_row);
    const float *band = p->stages ? scratch : image + first_row * p->y.stride * p->line;
    output o = output_of_batch(&p->output, args, batch);
    NNC_ROLLED for (int64_t panel = first_panel; panel < imin(first_panel + p->block_panels, panels); panel++) {
      const tile_weight *weights = (const tile_weight *)args[2] + (group * panels + panel) * depth * PANEL_ROW;
      conv_panel(p, &o, band, weights, panel, first_row * p->x.output);
    }
  }
  return NNC_KERNEL_OK;
}
