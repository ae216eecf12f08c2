// Convolutions and matrix products on a microcontroller. A task is one image, or one group of its channels.
//
// A tile is TILE_ROWS pixels by TILE_FILTERS filters. The pixels' windows are gathered once, and then meet every panel
// of weights. A panel is a word for each filter to start from, the weights as device_tile.h reads them, and each
// filter's HELD_WORDS. With WEIGHTS_HAVE_ZEROS, the last of those is the filter's zero point.
//
// Without GATHERS, each window is one row of the input as it lies. With JOINS_TAPS, a line of a window is adjacent
// elements. IS_RAGGED says that the last panel has filters to spare.
#include "device.h"
#include "device_tile.h"

typedef device_params device_product_params;

NNC_INLINE element *fill_elements(element *to, nnc_int count, int32_t zero) {
  NNC_ROLLED for (; count > 0; count--) *to++ = zero;
  return to;
}

NNC_INLINE element *copy_elements(element *to, const element *from, nnc_int step, nnc_int count) {
#ifdef __ARM_FEATURE_UNALIGNED
  if (sizeof *to == 1 && step == 1 && count >= 4) {
    typedef struct __attribute__((packed, may_alias)) { int32_t x; } unaligned;
    element *const last = to + count - 4;
    ((unaligned *)last)->x = load_bytes(from + count - 4);
    NNC_ROLLED for (; to < last; to += 4, from += 4) ((unaligned *)to)->x = load_bytes(from);
    return last + 4;
  }
#endif
  NNC_ROLLED for (; count > 0; count--, from += step) *to++ = *from;
  return to;
}

NNC_INLINE void gather(const device_params *p, element *to, const element *image, nnc_int y, nnc_int x, int32_t zero) {
  const nnc_int taps = JOINS_TAPS ? p->x.size : 1, end = x + p->x.size * p->x.dilation;
  NNC_ROLLED for (nnc_int lines = p->y.size; lines > 0; lines--, y += p->y.dilation) {
    NNC_ROLLED for (nnc_int left = x; left < end; left += taps * p->x.dilation) {
      const nnc_int first = imax(left, 0), inside = imin(left + taps, p->x.input) - first;
      element *const next = to + taps * p->channels;
      if ((uint32_t)y < (uint32_t)p->y.input && inside > 0) {
        to = fill_elements(to, (first - left) * p->channels, zero);
        to = copy_elements(to, image + y * p->y.step + first * p->x.step, p->input.column, inside * p->channels);
      }
      to = fill_elements(to, next - to, zero);
    }
  }
}

// What the panels need of a tile's pixels. It stays in memory, so that the registers are free for the sums.
typedef struct {
  tile_input input;
  nnc_int columns;
  int32_t zero, input_sums[TILE_ROWS];
  char *rows[TILE_ROWS][PLACES];
  nnc_int literals[LITERALS + 1];
} tile_job;

// It returns the weights that follow the panels.
static __attribute__((noinline)) const word *multiply_panels(const tile_job *job, const word *weights) {
  volatile nnc_int next_column = 0;
  do {
    total sums[TILE_ROWS][TILE_FILTERS];
    int32_t starts[TILE_FILTERS], held[TILE_FILTERS][HELD_WORDS + 1];
    next_words(starts, TILE_FILTERS, &weights);
    NNC_UNROLL for (int f = 0; f < TILE_FILTERS; f++) {
      NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) sums[r][f] = first_sum(starts[f], job->zero);
    }
    weights = tile_multiply(sums, &job->input, weights);
    const nnc_int column = next_column;
    next_column = column + TILE_FILTERS;
    NNC_UNROLL for (int f = 0; f < TILE_FILTERS; f++) {
      next_words(held[f], HELD_WORDS, &weights);
      if (IS_RAGGED && f > 0 && column + f >= job->columns) continue;
      NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
#if WEIGHTS_HAVE_ZEROS
        sums[r][f] -= (uint32_t)held[f][HELD_WORDS - 1] * job->input_sums[r];
#endif
        finish(job->rows[r], column + f, sums[r][f], held[f], job->literals);
      }
    }
  } while (next_column < job->columns);
  return weights;
}

NNC_INLINE int device_product_tasks(const device_params *p, void *const *args, nnc_int begin, nnc_int end,
                                    void *scratch) {
  const nnc_int depth = p->y.size * p->x.size * p->channels, padded = (depth + 3) & -4;
  const int32_t zero = zero_of(p, args);
  const word *weights = args[2];
  tile_job job;
  job.columns = p->columns, job.zero = zero - ELEMENT_BIAS;
  NNC_UNROLL for (int i = 0; i < LITERALS; i++) job.literals[i] = p->literals[i];
  element *const windows = tile_prepare(&job.input, scratch, depth);
  NNC_ROLLED for (nnc_int batch = begin; batch < end; batch++) {
    const element *image = (const element *)args[1] + start_of_batch(p, &p->input, batch);
    const word *after = weights;
    char *row[PLACES];
    find_places(row, p, args, batch);
    NNC_ROLLED for (nnc_int y = 0, x = 0, has_more = 1; has_more;) {
      // The last pixel also fills the rest of the last tile.
      NNC_ROLLED for (int r = 0; r < TILE_ROWS; r++) {
        const element *window = image + y * p->y.step;
        if (GATHERS) {
          element *const own = windows + (STEP_CODES == 2 ? 0 : r * padded);
          gather(p, own, image, y * p->y.stride - p->y.before, x * p->x.stride - p->x.before, zero);
          window = own;
        }
        tile_take(&job.input, r, window);
#if WEIGHTS_HAVE_ZEROS
        job.input_sums[r] = -ELEMENT_BIAS * depth;
        NNC_ROLLED for (nnc_int k = 0; k < depth; k++) job.input_sums[r] += window[k];
#endif
        NNC_UNROLL for (int i = 0; i < PLACES; i++) job.rows[r][i] = row[i];
        if ((has_more = x + 1 < p->x.output || y + 1 < p->y.output)) {
          if (++x == p->x.output) x = 0, y++;
          next_row(row, p);
        }
      }
      after = multiply_panels(&job, weights);
    }
    weights = HAS_GROUPS && (batch + 1) % p->batches[2] ? after : args[2];
  }
  return NNC_KERNEL_OK;
}
