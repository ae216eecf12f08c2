// The register tile under every matrix product and convolution: TILE_ROWS rows of activations, broadcast an element at
// a time, times a panel of weights that is TILE_VECTORS vectors wide and packed row after row.
//
// The prelude defines those two, and EPILOGUE_IS_ROLLED, which trades a trip through the stack for one
// copy of the epilogue's code in each column of the tile.
#ifndef NNC_TILE_H
#define NNC_TILE_H

#include "output.h"

enum { PANEL = TILE_VECTORS * NNC_LANES, CACHE_LINE = 64, WEIGHT_STREAMS = 4 };

typedef struct {
  vf at[TILE_ROWS][TILE_VECTORS];
} tile;

// While the tiles of a block pass over one panel, each fetches its part of the next. Weights are read once in a run,
// so without this the first tile of every panel waits for memory.
typedef struct {
  uintptr_t next, step;
} prefetcher;

NNC_INLINE prefetcher prefetch_from(const float *next_panel, int64_t tiles) {
  int64_t step = ceil_div(PANEL * (int64_t)sizeof(float), tiles);
  return (prefetcher){(uintptr_t)next_panel, (uintptr_t)imin(step, CACHE_LINE)};
}

NNC_INLINE void tile_clear(tile *t) {
  NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) t->at[r][v] = vsplat(0);
  }
}

// The shorter side of the tile stays in registers while the longer passes through one.
NNC_INLINE void tile_step(tile *t, const float *const *rows, int64_t k, const float *weights) {
#if TILE_VECTORS <= TILE_ROWS
  vf w[TILE_VECTORS];
  NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) w[v] = vkeep(vload(weights + v * NNC_LANES));
  NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
    vf x = vsplat(rows[r][k]);
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) t->at[r][v] = vaccumulate(t->at[r][v], x, w[v]);
  }
#else
  vf x[TILE_ROWS];
  NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) x[r] = vsplat(rows[r][k]);
  NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
    vf w = vkeep(vload(weights + v * NNC_LANES));
    NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) t->at[r][v] = vaccumulate(t->at[r][v], x[r], w);
  }
#endif
}

// Adds the products of rows[r][first .. first + depth) with as many rows of the panel.
NNC_INLINE void tile_multiply(tile *t, const float *const *rows, int64_t first, int64_t depth, const float *weights,
                              prefetcher *ahead) {
  int64_t done = 0;
  // With one row the weights arrive no faster than memory gives them, and it gives more to several streams than to one.
  if (TILE_ROWS == 1) {
    int64_t part = depth / WEIGHT_STREAMS;
    NNC_ROLLED for (int64_t k = 0; k < part; k++) {
      NNC_UNROLL for (int s = 0; s < WEIGHT_STREAMS; s++) tile_step(t, rows, first + s * part + k, weights + (s * part + k) * PANEL);
    }
    done = WEIGHT_STREAMS * part;
  }
  // Unrolling this gains nothing, and makes gcc spill.
  NNC_ROLLED for (int64_t k = done; k < depth; k++) {
    __builtin_prefetch((const void *)ahead->next, 0, 2);
    ahead->next += ahead->step;
    tile_step(t, rows, first + k, weights + k * PANEL);
  }
}

// A tile with more rows than there are repeats the last.
NNC_INLINE int64_t tile_row(int64_t r, int64_t rows) { return rows >= TILE_ROWS ? r : imin(r, rows - 1); }

// The column at which a panel's vector starts. Weights are packed to match.
NNC_INLINE int64_t panel_column(int64_t panel, int64_t v, int64_t columns) {
  int64_t column = panel * PANEL + v * NNC_LANES;
  return __builtin_constant_p(columns) && columns % PANEL == 0 ? column : imax(imin(column, columns - NNC_LANES), 0);
}

NNC_INLINE void tile_finish(const output_params *p, const output *o, const tile *t, int64_t first_row, int64_t rows,
                            int64_t panel) {
  if (!EPILOGUE_IS_ROLLED && p->columns >= NNC_LANES) {
    NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
      NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        finish_vector(p, o, t->at[r][v], first_row + tile_row(r, rows), panel_column(panel, v, p->columns), NNC_LANES);
      }
    }
    return;
  }
  // Indexing the tile itself by a variable would keep it out of registers all along.
  vf stored[TILE_ROWS][TILE_VECTORS];
  NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) stored[r][v] = t->at[r][v];
  }
  NNC_ROLLED for (int64_t r = 0; r < imin(rows, TILE_ROWS); r++) {
    if (p->columns < NNC_LANES) {
      finish_vector(p, o, stored[r][0], first_row + r, 0, p->columns);
      continue;
    }
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
      finish_vector(p, o, stored[r][v], first_row + r, panel_column(panel, v, p->columns), NNC_LANES);
    }
  }
}

#endif
