// Depthwise convolution and pooling on channels-last images: windows that stay within a channel, with vectors along the
// channels. A task is an output row times a block of channels, done in strips of STRIP pixels.
//
// The prelude defines STRIP, EPILOGUE_IS_ROLLED, and one of WEIGHTED_SUM, PLAIN_SUM and MAXIMUM. If it also defines
// WIDTH and STRIDE, those are the window's along x, its dilation there is 1, and a strip loads each pixel only once.
// Weights are packed [vector of channels][y][x].
//
// Codes are widened to floats as they are loaded. The sums stay exact, and a multiply-add does more than the integer
// instructions, which add neighbouring products, could do along channels.
#include "input.h"
#include "taps.h"
#include "window.h"

typedef struct {
  output_params output; // the batches are images
  matrix_strides input;
  window_axis y, x;
  int64_t block_vectors;
  int64_t is_ragged; // strips other than the first and last reach into the padding, or the row is shorter than a strip
} depthwise_params;

#if defined(WEIGHTED_SUM)
#define NEUTRAL 0
#define WEIGHT(p) vkeep(vload_taps(p))
#define COMBINE(sum, x, w) NNC_ACCUMULATE(sum, x, w)
#elif defined(PLAIN_SUM)
#define NEUTRAL 0
#define WEIGHT(p) vsplat(1)
#define COMBINE(sum, x, w) ((void)(w), (sum) += (x))
#elif defined(INPUT_CODE)
#define NEUTRAL (INPUT_IS_SIGNED ? INT8_MIN : 0)
#define WEIGHT(p) vsplat(1)
#define COMBINE(sum, x, w) ((void)(w), (sum) = vmax_or_second(x, sum))
#else
#define NEUTRAL -__builtin_inff()
#define WEIGHT(p) vsplat(1)
#define COMBINE(sum, x, w) ((void)(w), (sum) = vmax(x, sum))
#endif

// Adds one row of the window to a strip whose first window starts at input column left.
NNC_INLINE void depthwise_line(const depthwise_params *p, vf *sums, const input_element *line, int zero,
                               const tap_weight *weights, int64_t left, int checks_edges, int64_t lanes) {
  (void)weights;
#ifdef WIDTH
  vf w[WIDTH];
  NNC_UNROLL for (int tap = 0; tap < WIDTH; tap++) w[tap] = WEIGHT(weights + tap * NNC_LANES);
  NNC_UNROLL for (int i = 0; i < (STRIP - 1) * STRIDE + WIDTH; i++) {
    if (i % STRIDE >= WIDTH || (checks_edges && (uint64_t)(left + i) >= (uint64_t)p->x.input)) continue;
    vf x = vkeep(vload_input(line + (left + i) * p->x.step, zero, lanes));
    NNC_UNROLL for (int tap = 0; tap < WIDTH; tap++) {
      int s = (i - tap) / STRIDE;
      if (i >= tap && (i - tap) % STRIDE == 0 && s < STRIP) COMBINE(sums[s], x, w[tap]);
    }
  }
#else
  NNC_ROLLED for (int64_t tap = 0; tap < p->x.size; tap++) {
    vf w = WEIGHT(weights + tap * NNC_LANES);
    NNC_UNROLL for (int s = 0; s < STRIP; s++) {
      int64_t x = left + s * p->x.stride + tap * p->x.dilation;
      if (checks_edges && (uint64_t)x >= (uint64_t)p->x.input) continue;
      COMBINE(sums[s], vload_input(line + x * p->x.step, zero, lanes), w);
    }
  }
#endif
}

// One output row of a block of channels.
typedef struct {
  output out;
  const input_element *image;
  const tap_weight *weights;
  int zero;
  int64_t y, first_tap, end_tap; // the window's rows that lie inside the image
  int64_t first_vector, end_vector;
} depthwise_row;

NNC_INLINE void depthwise_strip(const depthwise_params *p, const depthwise_row *row, int64_t x, int checks_edges,
                                int64_t lanes) {
  int64_t top = row->y * p->y.stride - p->y.before, left = x * p->x.stride - p->x.before;
  NNC_ROLLED for (int64_t vector = row->first_vector; vector < row->end_vector; vector++) {
    int64_t c = moved_inside(vector * NNC_LANES, NNC_LANES, p->output.columns);
    vf sums[STRIP];
    NNC_UNROLL for (int s = 0; s < STRIP; s++) sums[s] = vsplat(NEUTRAL);
    NNC_ROLLED for (int64_t tap = row->first_tap; tap < row->end_tap; tap++) {
      const tap_weight *weights = 0;
#ifdef WEIGHTED_SUM
      weights = row->weights + (vector * p->y.size + tap) * p->x.size * NNC_LANES;
#endif
      depthwise_line(p, sums, row->image + (top + tap * p->y.dilation) * p->y.step + c, row->zero, weights, left,
                     checks_edges, lanes);
    }
    int64_t pixel = row->y * p->x.output + x, count = p->is_ragged ? imin(STRIP, p->x.output) : STRIP;
    if (EPILOGUE_IS_ROLLED || p->is_ragged) {
      vf stored[STRIP];
      NNC_UNROLL for (int s = 0; s < STRIP; s++) stored[s] = sums[s];
      NNC_ROLLED for (int64_t s = 0; s < count; s++) {
        finish_vector(&p->output, &row->out, stored[s], pixel + s, c, lanes);
      }
    } else {
      NNC_UNROLL for (int s = 0; s < STRIP; s++) finish_vector(&p->output, &row->out, sums[s], pixel + s, c, lanes);
    }
  }
}

NNC_INLINE void depthwise_strips(const depthwise_params *p, const depthwise_row *row) {
  int64_t last = imax(p->x.output - STRIP, 0), lanes = imin(p->output.columns, NNC_LANES);
  // With baked extents, the first and last strips get code of their own, in which the edge checks are decided.
  if (__builtin_constant_p(last) && !p->is_ragged) {
    int pads_left = p->x.before > 0, pads_right = window_span(&p->x, p->x.output) - p->x.before > p->x.input;
    int64_t x = 0;
    if (pads_left && (last > 0 || !pads_right)) {
      depthwise_strip(p, row, 0, 1, lanes);
      x = STRIP;
    }
    int64_t end = pads_right ? last : p->x.output;
    NNC_ROLLED for (; x < end; x += STRIP) depthwise_strip(p, row, imin(x, last), 0, lanes);
    if (pads_right) depthwise_strip(p, row, last, 1, lanes);
    return;
  }
  NNC_ROLLED for (int64_t wanted = 0; wanted < p->x.output; wanted += STRIP) {
    int64_t x = imin(wanted, last), left = x * p->x.stride - p->x.before;
    if (lanes == NNC_LANES && left >= 0 && left + window_span(&p->x, STRIP) <= p->x.input) {
      depthwise_strip(p, row, x, 0, NNC_LANES);
    } else {
      depthwise_strip(p, row, x, 1, lanes);
    }
  }
}

NNC_INLINE int depthwise_tasks(const depthwise_params *p, void *const *args, int64_t begin, int64_t end,
                               void *scratch) {
  (void)scratch;
  int64_t vectors = ceil_div(p->output.columns, NNC_LANES), blocks = ceil_div(vectors, p->block_vectors);
  for (int64_t task = begin; task < end; task++) {
    int64_t image = task / p->y.output / blocks;
    depthwise_row row =
        {.out = output_of_batch(&p->output, args, image), .zero = input_zero(args), .y = task % p->y.output};
    row.image = (const input_element *)args[1] + batch_offset(&p->output, &p->input, image);
#ifdef WEIGHTED_SUM
    row.weights = args[2];
#endif
    int64_t top = row.y * p->y.stride - p->y.before;
    row.first_tap = ceil_div(imax(-top, 0), p->y.dilation);
    row.end_tap = imin(p->y.size, ceil_div(imax(p->y.input - top, 0), p->y.dilation));
    row.first_vector = task / p->y.output % blocks * p->block_vectors;
    row.end_vector = imin(row.first_vector + p->block_vectors, vectors);
    depthwise_strips(p, &row);
  }
  return NNC_KERNEL_OK;
}
