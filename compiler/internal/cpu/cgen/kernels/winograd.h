// Convolution with unit strides by Winograd's algorithm, on channels-last images with at least a vector of channels on
// both sides. The prelude defines POINTS_Y and POINTS_X, and the size of a patch of outputs, PATCH_Y and PATCH_X.
// A task is a block of patches times a block of panels.
//
// The block's inputs are transformed once into scratch. For each panel, every point is then a matrix product over the
// block, and the products are transformed back while they are in cache. Weights are packed [panel][point][channel].
// Their taps, [panel][channel][y][x], follow them. With WEIGHTS_DOWN the taps stand alone, and are transformed here.
#include "input.h"
#include "taps.h"
#include "tile.h"
#include "window.h"
#ifdef INPUT_CODE
#include "winograd_integer.h"
#else
#include "winograd_transforms.h"
#endif

enum { POINTS = POINTS_Y * POINTS_X };
enum { TAPS_Y = POINTS_Y - PATCH_Y + 1, TAPS_X = POINTS_X - PATCH_X + 1, TAPS = TAPS_Y * TAPS_X };

#ifdef WEIGHTS_DOWN
#include "winograd_weights.h"
#endif

typedef struct {
  output_params output; // the batches are images
  matrix_strides input;
  window_axis y, x;
  int64_t channels;      // in steps of the tile, which for codes take two
  int64_t block_patches; // a multiple of TILE_ROWS
  int64_t block_panels;
  int64_t input_point, product_point; // floats from one point to the next in scratch
  int64_t weight_point;               // likewise, if the weights are transformed here
  int64_t weight_channels;            // that are transformed at a time
} winograd_params;

typedef struct {
  int64_t image, y, x;
} patch;

NNC_INLINE patch patch_at(const winograd_params *p, uint64_t index) {
  uint64_t across = ceil_div(p->x.output, PATCH_X), down = ceil_div(p->y.output, PATCH_Y);
  return (patch){index / across / down, index / across % down * PATCH_Y, index % across * PATCH_X};
}

typedef struct {
  const input_element *at[POINTS_X][POINTS_Y];
} patch_pixels;

// The coordinates are those of the padded image.
NNC_INLINE const input_element *pixel_at(const winograd_params *p, const input_element *image,
                                         const input_element *zeros, int64_t padded_y, int64_t padded_x) {
  int64_t y = padded_y - p->y.before, x = padded_x - p->x.before;
  int is_inside = ((uint64_t)y < (uint64_t)p->y.input) & ((uint64_t)x < (uint64_t)p->x.input);
  return is_inside ? image + y * p->y.step + x * p->x.step : zeros;
}

// Codes have no outliers: their sums are exact.
#ifndef INPUT_CODE
#include "winograd_outliers.h"
#endif

// Returns whether the patch has outliers.
NNC_INLINE int winograd_input(const winograd_params *p, float *to, const input_element *input,
                              const input_element *zeros, int zero, patch at) {
  const input_element *image = input + batch_offset(&p->output, &p->input, at.image);
  patch_pixels pixels;
  NNC_ROLLED for (int j = 0; j < POINTS_X; j++) {
    NNC_UNROLL for (int i = 0; i < POINTS_Y; i++) pixels.at[j][i] = pixel_at(p, image, zeros, at.y + i, at.x + j);
  }
  NNC_UNUSED vf energies = {0};
  NNC_ROLLED for (int64_t wanted = 0; wanted < p->channels; wanted += NNC_LANES) {
    int64_t c = moved_inside(wanted, NNC_LANES, p->channels);
    vf half[POINTS_X][POINTS_Y], line[MOST_POINTS];
    NNC_ROLLED for (int j = 0; j < POINTS_X; j++) {
      NNC_UNROLL for (int i = 0; i < POINTS_Y; i++) line[i] = vload_channels(pixels.at[j][i] + c * STEP_ELEMENTS, zero);
      if (p->output.is_far) {
        uintptr_t to_next_patch = sizeof *input * (c * STEP_ELEMENTS + PATCH_X * p->x.step);
        NNC_UNROLL for (int i = 0; i < POINTS_Y; i++) {
          __builtin_prefetch((const void *)((uintptr_t)pixels.at[j][i] + to_next_patch), 0, 2);
        }
      }
#ifndef INPUT_CODE
      energies += line_energy(line);
#endif
      transform_input(half[j], line, POINTS_Y);
    }
    NNC_ROLLED for (int i = 0; i < POINTS_Y; i++) {
      vf done[POINTS_X];
      NNC_UNROLL for (int j = 0; j < POINTS_X; j++) line[j] = half[j][i];
      transform_input(done, line, POINTS_X);
      NNC_UNROLL for (int j = 0; j < POINTS_X; j++) vstore(to + (i * POINTS_X + j) * p->input_point + c, done[j]);
    }
  }
#ifdef INPUT_CODE
  return 0;
#else
  return has_outliers(p, &pixels, at, energies);
#endif
}

// The weights of some points, for a range of channels. For each step of each point, the tiles fetch so many bytes of
// those that come next.
typedef struct {
  const float *start;
  int64_t points, point_stride, first_channel, channels;
  const char *next;
  int64_t step_bytes;
} point_weights;

// Channels after the first range add to the products.
NNC_INLINE void winograd_multiply(const winograd_params *p, float *products, const float *inputs, int64_t tiles,
                                  point_weights w) {
  NNC_ROLLED for (int64_t point = 0; point < w.points; point++, w.start += w.point_stride) {
    prefetcher ahead =
        prefetch_from(w.next, point * w.channels * w.step_bytes, w.step_bytes, p->block_patches / TILE_ROWS);
    NNC_ROLLED for (int64_t first = 0; first < tiles * TILE_ROWS; first += TILE_ROWS) {
      const tile_element *rows[TILE_ROWS];
      NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        rows[r] = (const void *)(inputs + point * p->input_point + (first + r) * p->channels + w.first_channel);
      }
      float *to = products + point * p->product_point + first * PANEL;
      tile t;
      tile_clear(&t);
      if (w.first_channel > 0) {
        NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
          NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) t.at[r][v] = vload(to + r * PANEL + v * NNC_LANES);
        }
      }
      tile_multiply(&t, rows, 0, w.channels, w.start, &ahead);
      NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) vstore(to + r * PANEL + v * NNC_LANES, t.at[r][v]);
      }
    }
  }
}

#ifdef WEIGHTS_DOWN
// The taps of a range of channels stay in the nearest cache while each row of points is made from them and used.
NNC_INLINE void transform_and_multiply(const winograd_params *p, float *products, const float *inputs, int64_t tiles,
                                       const tap_weight *taps, float *transformed) {
  point_weights w = {transformed, POINTS_X, p->weight_point, 0, 0, 0, ceil_div(TAPS * PANEL * sizeof *taps, POINTS)};
  NNC_ROLLED for (; w.first_channel < p->channels; w.first_channel += w.channels, taps += w.channels * TAPS * PANEL) {
    w.channels = imin(p->weight_channels, p->channels - w.first_channel);
    if (p->channels % p->weight_channels == 0) w.channels = p->weight_channels;
    NNC_ROLLED for (int64_t row = 0; row < POINTS_Y; row++) {
      transform_weights(transformed, p->weight_point, taps, w.channels, row);
      w.next = (const char *)(taps + w.channels * TAPS * PANEL) + row * POINTS_X * w.channels * w.step_bytes;
      winograd_multiply(p, products + row * POINTS_X * p->product_point, inputs + row * POINTS_X * p->input_point,
                        tiles, w);
    }
  }
}
#endif

NNC_INLINE void winograd_output(const winograd_params *p, void *const *args, const float *products, int64_t panel,
                                patch at) {
  output o = output_of_batch(&p->output, args, at.image);
  int64_t height = imin(PATCH_Y, p->y.output - at.y), width = p->x.output % PATCH_X ? p->x.output - at.x : PATCH_X;
  int64_t vectors = imin(TILE_VECTORS, ceil_div(p->output.columns, NNC_LANES) - panel * TILE_VECTORS);
  NNC_ROLLED for (int64_t v = 0; v < vectors; v++) {
    vf half[POINTS_X][PATCH_Y], line[MOST_POINTS];
    NNC_ROLLED for (int j = 0; j < POINTS_X; j++) {
      NNC_UNROLL for (int i = 0; i < POINTS_Y; i++) {
        line[i] = vload(products + (i * POINTS_X + j) * p->product_point + v * NNC_LANES);
      }
      transform_output(half[j], line, POINTS_Y, PATCH_Y);
    }
    int64_t column = panel_column(panel, v, p->output.columns);
    NNC_ROLLED for (int64_t i = 0; i < height; i++) {
      vf done[PATCH_X];
      NNC_UNROLL for (int j = 0; j < POINTS_X; j++) line[j] = half[j][i];
      transform_output(done, line, POINTS_X, PATCH_X);
      NNC_UNROLL for (int j = 0; j < PATCH_X; j++) {
        if (j < width) {
          finish_vector(&p->output, &o, transformed_sum(done[j]), (at.y + i) * p->x.output + at.x + j, column,
                        NNC_LANES);
        }
      }
    }
  }
}

NNC_INLINE int winograd_tasks(const winograd_params *p, void *const *args, int64_t begin, int64_t end, void *scratch) {
  float *inputs = scratch, *products = inputs + POINTS * p->input_point;
  float *transformed = products + POINTS * p->product_point;
  void *zeros = transformed + POINTS_X * p->weight_point;
  uint8_t *is_direct = (uint8_t *)((float *)zeros + p->channels); // for each patch of the block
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
        const patch at = patch_at(p, first + imin(i, count - 1));
        is_direct[i] = (uint8_t)winograd_input(p, inputs + i * p->channels, args[1], zeros, zero, at);
      }
    }
    NNC_ROLLED for (int64_t panel = first_panel; panel < imin(first_panel + p->block_panels, panels); panel++) {
#ifdef WEIGHTS_DOWN
      const tap_weight *taps = (const tap_weight *)args[2] + panel * TAPS * p->channels * PANEL;
      transform_and_multiply(p, products, inputs, tiles, taps, transformed);
#else
      const int64_t point = p->channels * PANEL;
      const float *weights = (const float *)args[2] + panel * POINTS * point;
      NNC_UNUSED const float *taps = (const float *)args[2] + (panels * POINTS + panel * TAPS) * point;
      const point_weights all = {weights, POINTS, point, 0, p->channels, (const char *)(weights + point), 4 * PANEL};
      winograd_multiply(p, products, inputs, tiles, all);
#endif
      NNC_ROLLED for (int64_t i = 0; i < count; i++) {
#ifndef INPUT_CODE
        if (__builtin_expect(is_direct[i], 0)) {
          convolve_patch(p, args, taps, zeros, panel, patch_at(p, first + i));
          continue;
        }
#endif
        winograd_output(p, args, products + i * PANEL, panel, patch_at(p, first + i));
      }
    }
  }
  return NNC_KERNEL_OK;
}
