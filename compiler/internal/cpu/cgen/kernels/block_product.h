// Matrix products with weights of BLOCK_BITS bits, which have a scale and a zero point for each BLOCK_SIZE terms.
//
// The weights are a strip for each vector of columns, whatever the tile. Each block of it is a vector of scales
// and then vectors of words, each with a column's next few codes from its low bits up. With HAS_ZEROS, a byte for each
// block and column follows. One row or two are multiplied by the codes as they lie. For more, a panel at a time is
// widened into scratch, and goes through gemm.h's tile.
#include "gemm.h"

typedef struct {
  gemm_params gemm;
  int64_t zero, strip_vectors;
} block_product_params;

enum {
  WORD_CODES = 32 / BLOCK_BITS,
  BLOCK_WORDS = BLOCK_SIZE / WORD_CODES,
  BLOCK_VECTORS = 1 + BLOCK_WORDS,
  CODE_MASK = (1 << BLOCK_BITS) - 1,
};

NNC_INLINE const float *strip_of(const block_product_params *p, const float *weights, int64_t panel, int v) {
  const int64_t last = ceil_div(p->gemm.output.columns, NNC_LANES) - 1;
  return weights + imin(panel * TILE_VECTORS + v, last) * p->strip_vectors * NNC_LANES;
}

NNC_INLINE vf zeros_of(const block_product_params *p, const float *strip, int64_t block) {
  const uint8_t *bytes = (const uint8_t *)(strip + ceil_div(p->gemm.depth, BLOCK_SIZE) * BLOCK_VECTORS * NNC_LANES);
  return HAS_ZEROS ? __builtin_convertvector(vload_codes(bytes + block * NNC_LANES, 0), vf) : vsplat(p->zero);
}

// Code i of each word, times place_value(i). A mask alone gets it, unless it has the sign's bit.
NNC_INLINE vf code_in_place(vf words, int i) {
  const vu bits = i == WORD_CODES - 1 ? (vu)words >> i * BLOCK_BITS : (vu)words & (uint32_t)CODE_MASK << i * BLOCK_BITS;
  return __builtin_convertvector((vi)bits, vf);
}

NNC_INLINE float place_value(int i) { return i == WORD_CODES - 1 ? 1 : (float)(1u << i * BLOCK_BITS); }

// Each term is divided by its code's place value, and each block's sum follows all the terms.
NNC_INLINE void stage_row(float *staged, const float *row, int64_t depth) {
  const int64_t blocks = ceil_div(depth, BLOCK_SIZE);
  NNC_ROLLED for (int64_t block = 0; block < blocks; block++) {
    float sums[WORD_CODES] = {0}, sum = 0;
    NNC_ROLLED for (int64_t k = block * BLOCK_SIZE; k < (block + 1) * BLOCK_SIZE; k += WORD_CODES) {
      NNC_UNROLL for (int i = 0; i < WORD_CODES; i++) {
        const float x = (__builtin_constant_p(depth) && depth % BLOCK_SIZE == 0) || k + i < depth ? row[k + i] : 0;
        staged[k + i] = x * (1 / place_value(i)), sums[i] += x;
      }
    }
    NNC_UNROLL for (int i = 0; i < WORD_CODES; i++) sum += sums[i];
    staged[blocks * BLOCK_SIZE + block] = sum;
  }
}

NNC_INLINE void multiply_codes(const block_product_params *p, vf *totals, const float *staged, const float *weights,
                               int64_t panel) {
  const int64_t blocks = ceil_div(p->gemm.depth, BLOCK_SIZE);
  const float *strips[TILE_VECTORS];
  NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) strips[v] = strip_of(p, weights, panel, v), totals[v] = vsplat(0);
  NNC_ROLLED for (int64_t block = 0; block < blocks; block++) {
    const int64_t start = block * BLOCK_VECTORS * NNC_LANES;
    vf sums[TILE_VECTORS];
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
      sums[v] = -staged[blocks * BLOCK_SIZE + block] * zeros_of(p, strips[v], block);
    }
    NNC_ROLLED for (int word = 0; word < BLOCK_WORDS; word++) {
      const float *x = staged + block * BLOCK_SIZE + word * WORD_CODES;
      NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        const float *at = strips[v] + start + (1 + word) * NNC_LANES;
        // The strips of the next panel, at the same pace.
        __builtin_prefetch(at + TILE_VECTORS * p->strip_vectors * NNC_LANES, 0, 2);
        const vf words = vkeep(vload(at));
        NNC_UNROLL for (int i = 0; i < WORD_CODES; i++) sums[v] += x[i] * code_in_place(words, i);
      }
    }
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
      __builtin_prefetch(strips[v] + start + TILE_VECTORS * p->strip_vectors * NNC_LANES, 0, 2);
      totals[v] += sums[v] * vload(strips[v] + start);
    }
  }
}

// The panel has room for whole blocks.
NNC_INLINE void widen_panel(const block_product_params *p, float *widened, const float *weights, int64_t panel) {
  NNC_ROLLED for (int v = 0; v < TILE_VECTORS; v++) {
    const float *const strip = strip_of(p, weights, panel, v), *from = strip;
    float *to = widened + v * NNC_LANES;
    NNC_ROLLED for (int64_t block = 0; block < ceil_div(p->gemm.depth, BLOCK_SIZE); block++) {
      const vf scales = vload(from), zeros = zeros_of(p, strip, block);
      from += NNC_LANES;
      NNC_ROLLED for (int word = 0; word < BLOCK_WORDS; word++, from += NNC_LANES) {
        NNC_UNROLL for (int i = 0; i < WORD_CODES; i++, to += PANEL) {
          vstore(to, (code_in_place(vload(from), i) * (1 / place_value(i)) - zeros) * scales);
        }
      }
    }
  }
}

NNC_INLINE int block_product_tasks(const block_product_params *p, void *const *args, int64_t begin, int64_t end,
                                   void *scratch) {
  const gemm_params *g = &p->gemm;
  const int64_t panels = ceil_div(g->output.columns, PANEL);
  const int64_t column_blocks = ceil_div(panels, g->block_panels), row_blocks = ceil_div(g->rows, g->block_rows);
  const float *staged = 0;
  for (int64_t task = begin; task < end; task++) {
    const int64_t first_panel = task % column_blocks * g->block_panels, batch = task / column_blocks / row_blocks;
    const int64_t end_panel = imin(first_panel + g->block_panels, panels);
    const int64_t first_row = task / column_blocks % row_blocks * g->block_rows;
    const output o = output_of_batch(&g->output, args, batch);
    const float *a = (const float *)args[1] + batch_offset(&g->output, &g->a, batch);
    if (TILE_ROWS > 1 && g->rows > 2) {
      NNC_ROLLED for (int64_t panel = first_panel; panel < end_panel; panel++) {
        widen_panel(p, scratch, args[2], panel);
        gemm_panel(g, &o, a, scratch, panel, first_row);
      }
      continue;
    }
    NNC_ROLLED for (int64_t row = first_row; row < imin(first_row + g->block_rows, g->rows); row++) {
      if (staged != a + row * g->a.row) stage_row(scratch, staged = a + row * g->a.row, g->depth);
      NNC_ROLLED for (int64_t panel = first_panel; panel < end_panel; panel++) {
        vf totals[TILE_VECTORS];
        multiply_codes(p, totals, scratch, args[2], panel);
        NNC_ROLLED for (int v = 0; v < TILE_VECTORS; v++) {
          const int64_t columns = g->output.columns;
          finish_vector(&g->output, &o, totals[v], row, panel_column(panel, v, columns), imin(columns, NNC_LANES));
        }
      }
    }
  }
  return NNC_KERNEL_OK;
}
