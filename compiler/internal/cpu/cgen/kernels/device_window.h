// Depthwise convolution and pooling on a microcontroller. A task is one image.
//
// Each pixel gets a table of where its TAPS lie, in which one in the padding points to a pixel of NEUTRAL. Its channels
// then go by in groups of GROUP. A group's weights are a word for each channel to start from, [tap][channel] of type
// weight, padded to words, and each channel's HELD_WORDS. In a group of 4, 16-bit weights are in the order 0, 2, 1, 3.
//
// The prelude defines one of WEIGHTED_SUM, PLAIN_SUM and MAXIMUM.
#include "device.h"

typedef device_params device_window_params;

#if defined(MAXIMUM)
#define NEUTRAL(zero) (sizeof(element) > 1 ? (element)-__builtin_inff() : (element)-1 < 0 ? INT8_MIN : 0)
#else
#define NEUTRAL(zero) (zero)
#endif

#if TAPS <= 25
#define EACH_TAP NNC_UNROLL
#else
#define EACH_TAP NNC_ROLLED
#endif

typedef struct {
  const element **taps;
  nnc_int first, end; // the channels' offsets from the taps
  int32_t zero;
  char *row[PLACES];
  nnc_int literals[LITERALS + 1];
} pixel_job;

#if defined(__ARM_FEATURE_MVE) && defined(WEIGHTED_SUM) && GROUP == 4
// Helium widens four codes as it loads them.
NNC_INLINE const word *combine_lanes(total *sums, const element *const *taps, nnc_int at, const word *weights,
                                     int is_signed) {
  int32_t __attribute__((vector_size(16))) x, w, lanes = {0};
  EACH_TAP for (int tap = 0; tap < TAPS; tap++) {
    if (is_signed) __asm__ volatile("vldrb.s32 %q0, [%1]" : "=w"(x) : "l"(taps[tap] + at) : "memory");
    if (!is_signed) __asm__ volatile("vldrb.u32 %q0, [%1]" : "=w"(x) : "l"(taps[tap] + at) : "memory");
    __asm__ volatile("vldrb.s32 %q0, [%1], #4" : "=w"(w), "+l"(weights) : : "memory");
    __asm__ volatile("vmul.i32 %q1, %q1, %q2\n\tvadd.i32 %q0, %q0, %q1" : "+w"(lanes), "+w"(x) : "w"(w));
  }
  NNC_UNROLL for (int c = 0; c < GROUP; c++) sums[c] = (uint32_t)sums[c] + lanes[c];
  return weights;
}
#endif

NNC_INLINE const word *combine_taps(total *sums, const element *const *taps, nnc_int at, const word *weights) {
#if defined(WEIGHTED_SUM) && GROUP == 4
  enum { IS_SIGNED = (element)-1 < 1 };
#ifdef __ARM_FEATURE_MVE
  if (sizeof(weight) == 1) return combine_lanes(sums, taps, at, weights, IS_SIGNED);
#endif
  EACH_TAP for (int tap = 0; tap < TAPS; tap++) {
    int32_t w[2];
    next_words(w, sizeof(weight), &weights);
    if (sizeof(weight) == 1) w[1] = widen_pair(w[0], 1, 1), w[0] = widen_pair(w[0], 0, 1);
    const int32_t codes = load_bytes(taps[tap] + at);
    NNC_UNROLL for (int odd = 0; odd < 2; odd++) {
      const int32_t x = widen_pair(codes, odd, IS_SIGNED);
      sums[odd] = add_halves(sums[odd], x, w[odd], 1, 0);
      sums[odd + 2] = add_halves(sums[odd + 2], x, w[odd], 0, 1);
    }
  }
  return weights;
#else
  EACH_TAP for (int tap = 0; tap < TAPS; tap++) {
    NNC_UNROLL for (int c = 0; c < GROUP; c++) {
      const total x = taps[tap][at + c];
#if defined(WEIGHTED_SUM)
      sums[c] += x * ((const weight *)weights)[tap * GROUP + c];
#elif defined(PLAIN_SUM)
      sums[c] += x;
#else
      sums[c] = x > sums[c] || x != x ? x : sums[c];
#endif
    }
  }
#ifdef WEIGHTED_SUM
  weights += (TAPS * GROUP * sizeof(weight) + 3) / 4;
#endif
  return weights;
#endif
}

static __attribute__((noinline)) void combine_pixel(const pixel_job *job, NNC_UNUSED const word *weights) {
  nnc_int at = job->first;
  NNC_ROLLED do {
    total sums[GROUP];
    int32_t held[HELD_WORDS + 1];
#ifdef WEIGHTED_SUM
    int32_t starts[GROUP];
    next_words(starts, GROUP, &weights);
    NNC_UNROLL for (int c = 0; c < GROUP; c++) sums[c] = first_sum(starts[c], job->zero);
#else
    NNC_UNROLL for (int c = 0; c < GROUP; c++) sums[c] = NEUTRAL(0);
#endif
    weights = combine_taps(sums, job->taps, at, weights);
    char *row[PLACES];
    nnc_int literals[LITERALS + 1];
    NNC_UNROLL for (int i = 0; i < PLACES; i++) {
      row[i] = job->row[i] + (at - job->first) * PLACE_COLUMNS(i) * place_bytes[i];
    }
    NNC_UNROLL for (int i = 0; i < LITERALS; i++) literals[i] = job->literals[i];
    NNC_UNROLL for (int c = 0; c < GROUP; c++) {
      next_words(held, HELD_WORDS, &weights);
      finish(row, c, sums[c], held, literals);
    }
  } while ((at += GROUP) != job->end);
}

// It reports whether a tap lies in the padding.
NNC_INLINE int find_taps(const device_params *p, const element **taps, const element *image, const element *neutral,
                         nnc_int y, nnc_int left) {
  int is_padded = 0;
  NNC_ROLLED for (nnc_int lines = p->y.size; lines > 0; lines--, y += p->y.dilation) {
    EACH_TAP for (nnc_int i = 0; i < p->x.size; i++) {
      const nnc_int x = left + i * p->x.dilation;
      const int is_inside = (uint32_t)y < (uint32_t)p->y.input && (uint32_t)x < (uint32_t)p->x.input;
      *taps++ = is_inside ? image + y * p->y.step + x * p->x.step : neutral;
      is_padded |= !is_inside;
    }
  }
  return is_padded;
}

NNC_INLINE int device_window_tasks(const device_params *p, void *const *args, nnc_int begin, nnc_int end,
                                   void *scratch) {
  pixel_job job;
  job.taps = scratch, job.zero = zero_of(p, args);
  NNC_UNROLL for (int i = 0; i < LITERALS; i++) job.literals[i] = p->literals[i];
  element *const neutral = (element *)((int64_t *)scratch + TAPS); // a pointer takes no more on any machine
  NNC_ROLLED for (nnc_int c = 0; c < p->columns; c++) neutral[c] = NEUTRAL(job.zero);
  const nnc_int last_inside = p->x.input - 1 - (p->x.size - 1) * p->x.dilation;
  NNC_ROLLED for (nnc_int batch = begin; batch < end; batch++) {
    const element *image = (const element *)args[1] + start_of_batch(p, &p->input, batch);
    find_places(job.row, p, args, batch);
    NNC_ROLLED for (nnc_int y = 0; y < p->y.output; y++) {
      int is_padded = 1;
      NNC_ROLLED for (nnc_int x = 0, left = -p->x.before; x < p->x.output; x++, left += p->x.stride) {
        // Away from the edges, the table of the pixel before serves at an offset.
        if (is_padded || left > last_inside) {
          is_padded = find_taps(p, job.taps, image, neutral, y * p->y.stride - p->y.before, left);
          job.first = 0;
        } else {
          job.first += p->x.stride * p->x.step;
        }
        job.end = job.first + p->columns;
        combine_pixel(&job, WEIGHTS);
        next_row(job.row, p);
      }
    }
  }
  return NNC_KERNEL_OK;
}
