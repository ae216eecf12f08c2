// Packs panels at run time, for a second operand that is not a constant.
#ifndef NNC_PACK_H
#define NNC_PACK_H

#include "tile.h"

NNC_INLINE void pack_panel(float *packed, const float *b, const matrix_strides *strides, int64_t depth, int64_t columns,
                           int64_t panel) {
  int64_t lanes = imin(columns, NNC_LANES);
  NNC_ROLLED for (int v = 0; v < TILE_VECTORS; v++) {
    const float *from = b + panel_column(panel, v, columns) * strides->column;
    float *to = packed + v * NNC_LANES;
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
