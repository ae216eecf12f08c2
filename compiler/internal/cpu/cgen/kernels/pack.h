// Packs panels at run time, for a second operand that is not a constant.
#ifndef NNC_PACK_H
#define NNC_PACK_H

#include "shuffle.h"
#include "tile.h"

NNC_INLINE void pack_transposed(float *to, const float *from, int64_t column_stride, int64_t depth) {
  NNC_ROLLED for (int64_t wanted = 0; wanted < depth; wanted += NNC_LANES) {
    int64_t k = moved_inside(wanted, NNC_LANES, depth);
    vf square[NNC_LANES];
    NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) square[i] = vload(from + i * column_stride + k);
    vtranspose(square);
    NNC_UNROLL for (int i = 0; i < NNC_LANES; i++) vstore(to + (k + i) * PANEL, square[i]);
  }
}

NNC_INLINE void pack_panel(float *packed, const float *b, const matrix_strides *strides, int64_t depth, int64_t columns,
                           int64_t panel) {
  int64_t lanes = imin(columns, NNC_LANES);
  NNC_ROLLED for (int v = 0; v < TILE_VECTORS; v++) {
    const float *from = b + panel_column(panel, v, columns) * strides->column;
    float *to = packed + v * NNC_LANES;
    if (strides->row == 1 && strides->column != 1 && lanes == NNC_LANES && depth >= NNC_LANES) {
      pack_transposed(to, from, strides->column, depth);
      continue;
    }
    for (int64_t k = 0; k < depth; k++) {
      if (strides->column == 1) {
        vstore(to + k * PANEL, vload_lanes(from + k * strides->row, lanes));
        continue;
      }
      NNC_UNROLL for (int lane = 0; lane < NNC_LANES; lane++) {
        to[k * PANEL + lane] = lane < lanes ? from[k * strides->row + lane * strides->column] : 0;
      }
    }
  }
}

#endif
