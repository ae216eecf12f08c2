// softmax(epilogue(Q x K)) x V, a block of queries at a time, so that the scores never leave the cache.
// A task is such a block. K and V are packed into scratch once for each batch.
#include "gemm.h"
#include "vmath.h"

typedef struct {
  gemm_params scores; // its result lies in scratch, in rows padded to whole vectors
  matrix_strides values, result;
  int64_t width; // of the values
} attention_params;

// Replaces a row by exp(x - max x), and returns 1 over their sum.
NNC_INLINE float attention_exponentiate(float *row, int64_t length) {
  int64_t padded = ceil_div(length, NNC_LANES) * NNC_LANES;
  for (int64_t i = length; i < padded; i++) row[i] = -__builtin_inff();
  vf peaks = vload(row), sums = vsplat(0);
  // A NaN that the peak overlooks still reaches the sum.
  NNC_ROLLED for (int64_t i = NNC_LANES; i < padded; i += NNC_LANES) peaks = vmax_or_second(vload(row + i), peaks);
  float peak = vmax_lanes(peaks);
  NNC_ROLLED for (int64_t i = 0; i < padded; i += NNC_LANES) {
    vf power = vexp_bounded(vload(row + i) - peak);
    vstore(row + i, power);
    sums += power;
  }
  float sum = vsum_lanes(sums);
#if defined(ZEROES_NAN)
  if (sum != sum) { // then the whole row's softmax is NaN, and otherwise none of it is
    __builtin_memset(row, 0, sizeof(float) * padded);
    return 1;
  }
#endif
  return 1 / sum;
}

// Where the scores of a batch's queries from the first go, and where their epilogue finds its operands.
NNC_INLINE output attention_scores_of(const output_params *shape, void *const *args, int64_t batch, int64_t first,
                                      float *powers) {
  output o = output_of_batch(shape, args, batch);
  o.start[0] = (char *)powers;
  NNC_UNROLL for (int i = 1; i <= EPILOGUE_OPERANDS; i++) o.start[i] = element_at(shape, &o, i, first, 0);
  return o;
}

NNC_INLINE void attention_weigh(const attention_params *p, float *result, const float *powers, const float *scales,
                                const float *values, int64_t queries, int64_t panel) {
  int64_t keys = p->scores.output.columns;
  prefetcher ahead = {(uintptr_t)values, 0, 0};
  NNC_ROLLED for (int64_t wanted = 0; wanted < queries; wanted += TILE_ROWS) {
    int64_t first = moved_inside(wanted, TILE_ROWS, queries);
    const float *rows[TILE_ROWS];
    NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
      rows[r] = powers + (first + tile_row(r, queries)) * p->scores.output.strides[0].row;
    }
    tile t;
    tile_clear(&t);
    tile_multiply(&t, rows, 0, keys, values, &ahead);
    NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
      int64_t row = first + tile_row(r, queries);
      NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        float *to = result + row * p->result.row + panel_column(panel, v, p->width);
        vstore_part(to, t.at[r][v] * scales[row], imin(p->width, NNC_LANES));
      }
    }
  }
}

NNC_INLINE int attention_tasks(const attention_params *p, void *const *args, int64_t begin, int64_t end,
                               void *scratch) {
  // Every block has the same size, so that a block is a whole product with constant extents.
  gemm_params block = p->scores;
  block.rows = imin(p->scores.block_rows, p->scores.rows);
  const output_params *shape = &block.output;
  int64_t keys = shape->columns, blocks = ceil_div(p->scores.rows, block.rows);
  int64_t key_panels = ceil_div(keys, PANEL), value_panels = ceil_div(p->width, PANEL);
  float *packed_keys = scratch, *packed_values = packed_keys + key_panels * block.depth * PANEL;
  float *powers = packed_values + value_panels * keys * PANEL, *scales = powers + block.rows * shape->strides[0].row;
  for (int64_t task = begin; task < end; task++) {
    int64_t batch = task / blocks, first = moved_inside(task % blocks * block.rows, block.rows, p->scores.rows);
    int packs = task == begin || task % blocks == 0;
    output o = attention_scores_of(shape, args, batch, first, powers);

    const float *queries = (const float *)args[1] + batch_offset(shape, &block.a, batch) + first * block.a.row;
    NNC_ROLLED for (int64_t panel = 0; panel < key_panels; panel++) {
      float *packed = packed_keys + panel * block.depth * PANEL;
      const float *source = (const float *)args[2] + batch_offset(shape, &block.b, batch);
      if (packs) pack_panel(packed, source, &block.b, block.depth, keys, panel);
      gemm_panel(&block, &o, queries, packed, panel, 0);
    }
    NNC_ROLLED for (int64_t row = 0; row < block.rows; row++) {
      scales[row] = attention_exponentiate(powers + row * shape->strides[0].row, keys);
    }

    float *result = (float *)args[0] + batch_offset(shape, &p->result, batch) + first * p->result.row;
    NNC_ROLLED for (int64_t panel = 0; panel < value_panels; panel++) {
      float *packed = packed_values + panel * keys * PANEL;
      const float *source = (const float *)args[3] + batch_offset(shape, &p->values, batch);
      if (packs) pack_panel(packed, source, &p->values, keys, p->width, panel);
      attention_weigh(p, result, powers, scales, packed, block.rows, panel);
    }
  }
  return NNC_KERNEL_OK;
}
