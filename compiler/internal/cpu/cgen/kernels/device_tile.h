// The sums of a tile on a microcontroller, in the form that STEP_CODES chooses. Each form is also plain C, for a core
// that lacks its instructions. A panel's weights are padded with zeros to a multiple of 4 steps of depth.
//
//   1   Scalars. The weights are [depth][filter].
//   2   Pairs of 16-bit integers, for the DSP extension. The windows are widened into scratch as [pair][pixel], where a
//       word of four codes gives its even pair and then its odd one. A word of weights is such a pair for two filters.
//       With READS_CODES the tile has one pixel, whose codes are widened as they are read, so it needs no scratch.
//   16  Vectors of signed bytes, for Helium. The weights are [vector][filter][lane], and the last may be short.
//
// Each defines tile_input, and:
//
//   tile_prepare(input, scratch, depth)   returns the rest of scratch
//   tile_take(input, r, window)           makes a window that of pixel r
//   tile_multiply(sums, input, weights)   returns what follows the weights
//   ELEMENT_BIAS                          what is taken from each element before it is multiplied
#ifndef NNC_DEVICE_TILE_H
#define NNC_DEVICE_TILE_H

enum { IS_SIGNED = (element)-1 < 1, ELEMENT_BIAS = STEP_CODES == 16 && !IS_SIGNED ? 128 : 0 };

typedef total tile_sums[TILE_ROWS][TILE_FILTERS];

#if STEP_CODES == 2 && !READS_CODES

typedef struct {
  word *pairs, *end;
} tile_input;

NNC_INLINE element *tile_prepare(tile_input *in, void *scratch, nnc_int depth) {
  in->pairs = scratch;
  in->end = in->pairs + (depth + 3) / 4 * 2 * TILE_ROWS;
  return (element *)in->end;
}

NNC_INLINE void tile_take(tile_input *in, int r, const element *window) {
  word *to = in->pairs + r, *const end = in->end + r;
  NNC_ROLLED do {
    NNC_UNROLL for (int u = 0; u < DEPTH_UNROLL; u++, window += 4, to += 2 * TILE_ROWS) {
      const int32_t codes = load_bytes(window);
      to[0] = widen_pair(codes, 0, IS_SIGNED), to[TILE_ROWS] = widen_pair(codes, 1, IS_SIGNED);
    }
  } while (to != end);
}

NNC_INLINE const word *tile_multiply(tile_sums sums, const tile_input *in, const word *weights) {
  const word *pairs = in->pairs;
  NNC_ROLLED do {
    NNC_UNROLL for (int u = 0; u < 2 * DEPTH_UNROLL; u++) {
      int32_t x[TILE_ROWS];
      if (TILE_FILTERS > 2) next_words(x, TILE_ROWS, &pairs);
      NNC_UNROLL for (int f = 0; f < TILE_FILTERS; f += 2) {
        const int32_t both = next_word(&weights), first = widen_pair(both, 0, 1), second = widen_pair(both, 1, 1);
        NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
          if (TILE_FILTERS == 2 && r % 2 == 0) next_words(x + r, imin(TILE_ROWS - r, 2), &pairs);
          sums[r][f] = add_halves(sums[r][f], x[r], first, 1, 1);
          sums[r][f + 1] = add_halves(sums[r][f + 1], x[r], second, 1, 1);
        }
      }
    }
  } while (pairs != in->end);
  return weights;
}

#else

typedef struct {
  const element *windows[TILE_ROWS];
  nnc_int depth;
} tile_input;

NNC_INLINE element *tile_prepare(tile_input *in, void *scratch, nnc_int depth) {
  in->depth = depth;
  return scratch;
}

NNC_INLINE void tile_take(tile_input *in, int r, const element *window) { in->windows[r] = window; }

#endif
#if STEP_CODES == 2 && READS_CODES

NNC_INLINE const word *tile_multiply(tile_sums sums, const tile_input *in, const word *weights) {
  const element *window = in->windows[0], *const end = window + in->depth;
  NNC_ROLLED do {
    NNC_UNROLL for (int u = 0; u < DEPTH_UNROLL; u++, window += 4) {
      const int32_t codes = load_bytes(window);
      NNC_UNROLL for (int odd = 0; odd < 2; odd++) {
        const int32_t x = widen_pair(codes, odd, IS_SIGNED);
        int32_t both[TILE_FILTERS / 2];
        next_words(both, TILE_FILTERS / 2, &weights);
        NNC_UNROLL for (int f = 0; f < TILE_FILTERS; f++) {
          sums[0][f] = add_halves(sums[0][f], x, widen_pair(both[f / 2], f % 2, 1), 1, 1);
        }
      }
    }
  } while (window < end);
  return weights;
}

#elif STEP_CODES == 1

// With eight registers, a compiler that loads ahead has to spill.
#if __ARM_ARCH_ISA_THUMB == 1
#define IN_ORDER(sum) __asm__ volatile("" : "+r"(sum) : : "memory")
#else
#define IN_ORDER(sum) (void)0
#endif

NNC_INLINE const word *tile_multiply(tile_sums sums, const tile_input *in, const word *panel) {
  const weight *weights = (const weight *)panel;
  const element *windows[TILE_ROWS];
  NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) windows[r] = in->windows[r];
  NNC_ROLLED do {
    NNC_UNROLL for (int u = 0; u < DEPTH_UNROLL; u++) {
      NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        const total x = windows[r][u];
        NNC_UNROLL for (int f = 0; f < TILE_FILTERS; f++) {
          sums[r][f] += x * weights[u * TILE_FILTERS + f];
          IN_ORDER(sums[r][f]);
        }
      }
    }
    NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) windows[r] += DEPTH_UNROLL;
    weights += DEPTH_UNROLL * TILE_FILTERS;
  } while (weights != (const weight *)panel + in->depth * TILE_FILTERS);
  return (const word *)(weights + (-in->depth & 3) * TILE_FILTERS);
}

#elif STEP_CODES == 16

typedef int8_t lanes __attribute__((vector_size(16)));

// Lanes from count on are zero, and their memory is not touched.
NNC_INLINE lanes next_lanes(const int8_t **p, nnc_int count) {
  lanes x;
#ifdef __ARM_FEATURE_MVE
  if (__builtin_constant_p(count) && count == 16) {
    __asm__ volatile("vldrb.8 %q0, [%1], #16" : "=w"(x), "+r"(*p) : : "memory");
    return x;
  }
  __asm__ volatile("vctp.8 %2\n\tvpst\n\tvldrbt.8 %q0, [%1]" : "=w"(x) : "r"(*p), "r"(count) : "memory");
#else
  for (int i = 0; i < 16; i++) x[i] = i < count ? (*p)[i] : 0;
#endif
  *p += count;
  return x;
}

NNC_INLINE int32_t add_lanes(int32_t sum, lanes x, lanes w) {
#ifdef __ARM_FEATURE_MVE
  __asm__ volatile("vmladava.s8 %0, %q1, %q2" : "+Te"(sum) : "w"(x), "w"(w));
#else
  for (int i = 0; i < 16; i++) sum = (uint32_t)sum + x[i] * w[i];
#endif
  return sum;
}

NNC_INLINE void multiply_lanes(tile_sums sums, const int8_t **windows, const int8_t **weights, nnc_int count) {
  lanes x[TILE_ROWS];
  NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) x[r] = next_lanes(&windows[r], count) ^ (int8_t)ELEMENT_BIAS;
  NNC_UNROLL for (int f = 0; f < TILE_FILTERS; f++) {
    const lanes w = next_lanes(weights, count);
    NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) sums[r][f] = add_lanes(sums[r][f], x[r], w);
  }
}

NNC_INLINE const word *tile_multiply(tile_sums sums, const tile_input *in, const word *panel) {
  const int8_t *windows[TILE_ROWS], *weights = (const int8_t *)panel;
  NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) windows[r] = (const int8_t *)in->windows[r];
  NNC_ROLLED for (uint32_t left = (uint32_t)in->depth / (16 * DEPTH_UNROLL); left > 0; left--) {
    NNC_UNROLL for (int u = 0; u < DEPTH_UNROLL; u++) multiply_lanes(sums, windows, &weights, 16);
  }
  if (!HAS_SHORT_VECTOR) return (const word *)weights;
  multiply_lanes(sums, windows, &weights, in->depth & 15);
  return (const word *)(weights + (-in->depth & 3) * TILE_FILTERS);
}

#endif
#endif
