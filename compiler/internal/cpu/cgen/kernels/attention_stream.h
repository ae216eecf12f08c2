// Attention for a few queries, as a decoder has. Each key and value is used so seldom that packing it would cost more
// than the products, so they are read once, where they lie. A task is TILE_ROWS queries of one batch.
//
// Each key and each value is contiguous, and a whole number of vectors. There are at least TILE_ROWS queries.
#include "attention.h"

typedef attention_params attention_stream_params;

// Lane i of the result is the sum of the lanes of v[i].
NNC_INLINE vf sum_each(vf *v) {
  NNC_UNROLL for (int count = NNC_LANES / 2; count > 0; count /= 2) {
    NNC_UNROLL for (int i = 0; i < count; i++) {
      vunzip(&v[2 * i], &v[2 * i + 1]);
      v[i] = v[2 * i] + v[2 * i + 1];
    }
  }
  return v[0];
}

// Stores the scores of so many keys from the first, at most a vector of them.
NNC_INLINE void score_keys(const gemm_params *p, const output *o, const float *queries, const float *keys,
                           int64_t first, int64_t count) {
  NNC_ROLLED for (int64_t row = 0; row < TILE_ROWS; row++) {
    vf products[NNC_LANES] = {0};
    NNC_ROLLED for (int64_t k = 0; k < p->depth; k += NNC_LANES) {
      const vf query = vload(queries + row * p->a.row + k);
      NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) {
        const float *key = keys + (first + imin(i, count - 1)) * p->b.column + k;
        // Neighbouring loads are a key apart, which the hardware does not follow.
        __builtin_prefetch((const void *)((uintptr_t)key + sizeof(float) * NNC_LANES * p->b.column));
        products[i] += query * vload(key);
      }
    }
    finish_vector(&p->output, o, sum_each(products), row, first, count);
  }
}

NNC_INLINE void weigh_values(const attention_params *p, float *result, const float *powers, const float *scales,
                             const float *values) {
  const output_params *scores = &p->scores.output;
  vf sums[TILE_ROWS][TILE_VECTORS] = {0};
  NNC_ROLLED for (int64_t key = 0; key < scores->columns; key++) {
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
      const float *from = values + key * p->values.row + v * NNC_LANES;
      __builtin_prefetch((const void *)((uintptr_t)from + sizeof(float) * NNC_LANES * p->values.row));
      const vf value = vload(from);
      NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) sums[r][v] += powers[r * scores->strides[0].row + key] * value;
    }
  }
  NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
      vstore(result + r * p->result.row + v * NNC_LANES, sums[r][v] * scales[r]);
    }
  }
}

NNC_INLINE int attention_stream_tasks(const attention_params *p, void *const *args, int64_t begin, int64_t end,
                                      void *scratch) {
  const gemm_params *scores = &p->scores;
  const output_params *shape = &scores->output;
  const int64_t length = shape->columns, blocks = ceil_div(scores->rows, TILE_ROWS);
  float *powers = scratch, scales[TILE_ROWS];
  for (int64_t task = begin; task < end; task++) {
    const int64_t batch = task / blocks, first = moved_inside(task % blocks * TILE_ROWS, TILE_ROWS, scores->rows);
    const output o = attention_scores_of(shape, args, batch, first, powers);
    const float *queries = (const float *)args[1] + batch_offset(shape, &scores->a, batch) + first * scores->a.row;
    const float *keys = (const float *)args[2] + batch_offset(shape, &scores->b, batch);
    if (length < NNC_LANES) {
      score_keys(scores, &o, queries, keys, 0, length);
    } else {
      NNC_ROLLED for (int64_t wanted = 0; wanted < length; wanted += NNC_LANES) {
        score_keys(scores, &o, queries, keys, moved_inside(wanted, NNC_LANES, length), NNC_LANES);
      }
    }
    NNC_ROLLED for (int64_t row = 0; row < TILE_ROWS; row++) {
      scales[row] = attention_exponentiate(powers + row * shape->strides[0].row, length);
    }

    float *result = (float *)args[0] + batch_offset(shape, &p->result, batch) + first * p->result.row;
    const float *values = (const float *)args[3] + batch_offset(shape, &p->values, batch);
    NNC_ROLLED for (int64_t wanted = 0; wanted < p->width; wanted += PANEL) {
      const int64_t column = moved_inside(wanted, PANEL, p->width);
      weigh_values(p, result + column, powers, scales, values + column);
    }
  }
  return NNC_KERNEL_OK;
}
