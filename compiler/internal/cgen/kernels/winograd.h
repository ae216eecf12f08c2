// Convolution with unit strides by Winograd's algorithm, on channels-last images with at least a vector of channels on
// both sides. The prelude defines POINTS_Y and POINTS_X, and the size of a patch of outputs, PATCH_Y and PATCH_X.
// A task is a block of patches times a block of panels.
//
// The block's inputs are transformed once into scratch. For each panel, every point is then a matrix product over the
// block, and the products are transformed back while they are in cache. Weights are packed [panel][point][channel].
#include "input.h"
#include "tile.h"
#include "window.h"
#ifdef INPUT_CODE
#include "winograd_integer.h"
#else
#include "winograd_transforms.h"
#endif

enum { POINTS = POINTS_Y * POINTS_X };

typedef struct {
  output_params output; // the batches are images
  matrix_strides input;
  window_axis y, x;
  int64_t channels;      // in steps of the tile, which for codes take two
  int64_t block_patches; // a multiple of TILE_ROWS
  int64_t block_panels;
  int64_t input_point, product_point; // floats from one point to the next in scratch
} winograd_params;

typedef struct {
  int64_t image, y, x;
} patch;

NNC_INLINE patch patch_at(const winograd_params *p, uint64_t index) {
  uint64_t across = ceil_div(p->x.output, PATCH_X), down = ceil_div(p->y.output, PATCH_Y);
  return (patch){index / across / down, index / across % down * PATCH_Y, index % across * PATCH_X};
}

NNC_INLINE void winograd_input(const winograd_params *p, float *to, const input_element *input, const input_element *zeros,
                               int zero, patch at) {
  const input_element *image = input + batch_offset(&p->output, &p->input, at.image);
  const input_element *pixels[POINTS_X][POINTS_Y];
  NNC_ROLLED for (int j = 0; j < POINTS_X; j++) {
    NNC_UNROLL for (int i = 0; i < POINTS_Y; i++) {
      int64_t y = at.y + i - p->y.before, x = at.x + j - p->x.before;
      int is_inside = ((uint64_t)y < (uint64_t)p->y.input) & ((uint64_t)x < (uint64_t)p->x.input);
      pixels[j][i] = is_inside ? image + y * p->y.step + x * p->x.step : zeros;
    }
  }
  NNC_ROLLED for (int64_t wanted = 0; wanted < p->channels; wanted += NNC_LANES) {
    int64_t c = moved_inside(wanted, NNC_LANES, p->channels);
    vf half[POINTS_X][POINTS_Y], line[MOST_POINTS];
    NNC_ROLLED for (int j = 0; j < POINTS_X; j++) {
      NNC_UNROLL for (int i = 0; i < POINTS_Y; i++) line[i] = vload_channels(pixels[j][i] + c * STEP_ELEMENTS, zero);
      if (p->output.is_far) {
        uintptr_t to_next_patch = sizeof *input * (c * STEP_ELEMENTS + PATCH_X * p->x.step);
        NNC_UNROLL for (int i = 0; i < POINTS_Y; i++) __builtin_prefetch((const void *)((uintptr_t)pixels[j][i] + to_next_patch), 0, 2);
      }
      transform_input(half[j], line, POINTS_Y);
    }
    NNC_ROLLED for (int i = 0; i < POINTS_Y; i++) {
      vf done[POINTS_X];
      NNC_UNROLL for (int j = 0; j < POINTS_X; j++) line[j] = half[j][i];
      transform_input(done, line, POINTS_X);
      NNC_UNROLL for (int j = 0; j < POINTS_X; j++) vstore(to + (i * POINTS_X + j) * p->input_point + c, done[j]);
    }
  }
}

NNC_INLINE void winograd_multiply(const winograd_params *p, float *products, const float *inputs, const float *weights,
                                  int64_t tiles) {
  NNC_ROLLED for (int64_t point = 0; point < POINTS; point++, weights += p->channels * PANEL) {
    prefetcher ahead = prefetch_from(weights, p->channels * PANEL, PANEL, p->block_patches / TILE_ROWS);
    NNC_ROLLED for (int64_t first = 0; first < tiles * TILE_ROWS; first += TILE_ROWS) {
      const tile_element *rows[TILE_ROWS];
      NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) rows[r] = (const void *)(inputs + point * p->input_point + (first + r) * p->channels);
      tile t;
      tile_clear(&t);
      tile_multiply(&t, rows, 0, p->channels, weights, &ahead);
      float *to = products + point * p->product_point + first * PANEL;
      NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) vstore(to + r * PANEL + v * NNC_LANES, t.at[r][v]);
      }
    }
  }
}

NNC_INLINE void winograd_output(const winograd_params *p, void *const *args, const float *products, int64_t panel, patch at) {
  output o = output_of_batch(&p->output, args, at.image);
  int64_t height = imin(PATCH_Y, p->y.output - at.y), width = p->x.output % PATCH_X ? p->x.output - at.x : PATCH_X;
  int64_t vectors = imin(TILE_VECTORS, ceil_div(p->output.columns, NNC_LANES) - panel * TILE_VECTORS);
  NNC_ROLLED for (int64_t v = 0; v < vectors; v++) {
    vf half[POINTS_X][PATCH_Y], line[MOST_POINTS];
    NNC_ROLLED for (int j = 0; j < POINTS_X; j++) {
      NNC_UNROLL for (int i = 0; i < POINTS_Y; i++) line[i] = vload(products + (i * POINTS_X + j) * p->product_point + v * NNC_LANES);
      transform_output(half[j], line, POINTS_Y, PATCH_Y);
    }
    int64_t column = panel_column(panel, v, p->output.columns);
    NNC_ROLLED for (int64_t i = 0; i < height; i++) {
      vf done[PATCH_X];
      NNC_UNROLL for (int j = 0; j < POINTS_X; j++) line[j] = half[j][i];
      transform_output(done, line, POINTS_X, PATCH_X);
      NNC_UNROLL for (int j = 0; j < PATCH_X; j++) {
        if (j < width) finish_vector(&p->output, &o, transformed_sum(done[j]), (at.y + i) * p->x.output + at.x + j, column, NNC_LANES);
      }
    }
  }
}

NNC_INLINE int winograd_tasks(const winograd_params *p, void *const *args, int64_t begin, int64_t end, void *scratch) {
  float *inputs = scratch, *products = inputs + POINTS * p->input_point;
  void *zeros = products + POINTS * p->product_point;
  const int zero = input_zero(args);
  __builtin_memset(zeros, zero, sizeof(float) * p->channels);
  int64_t patches = p->output.batches[BATCH_AXES - 2] * ceil_div(p->y.output, PATCH_Y) * ceil_div(p->x.output, PATCH_X);
  int64_t panels = ceil_div(p->output.columns, PANEL), column_blocks = ceil_div(panels, p->block_panels);
  for (int64_t task = begin; task < end; task++) {
    int64_t first = task / column_blocks * p->block_patches, first_panel = task % column_blocks * p->block_panels;
    int64_t count = imin(p->block_patches, patches - first), tiles = ceil_div(count, TILE_ROWS);
    if (task == begin || first_panel == 0) {
      // The last patch also fills the rest of the last register tile.
      NNC_ROLLED for (int64_t i = 0; i < tiles * TILE_ROWS; i++) {
        winograd_input(p, inputs + i * p->channels, args[1], zeros, zero, patch_at(p, first + imin(i, count - 1)));
      }
    }
    NNC_ROLLED for (int64_t panel = first_panel; panel < imin(first_panel + p->block_panels, panels); panel++) {
      winograd_multiply(p, products, inputs, (const float *)args[2] + panel * POINTS * p->channels * PANEL, tiles);
      NNC_ROLLED for (int64_t i = 0; i < count; i++) winograd_output(p, args, products + i * PANEL, panel, patch_at(p, first + i));
    }
  }
  return NNC_KERNEL_OK;
}
