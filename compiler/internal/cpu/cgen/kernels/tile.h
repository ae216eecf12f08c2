// The register tile under every matrix product and convolution: TILE_ROWS rows of activations, broadcast an element at
// a time, times a panel of weights that is TILE_VECTORS vectors wide and packed row after row.
//
// The prelude defines those two, DEPTH_UNROLL, and EPILOGUE_IS_ROLLED, which trades a trip through the stack for one
// copy of the epilogue's code in each column of the tile. If it defines STEP_ELEMENTS the tile is an integer one: see
// dot.h. If it defines HALF_PANELS the weights have 16 bits. If it defines PANEL_ROW there is one panel, whose rows
// hold that many weights and no padding.
#ifndef NNC_TILE_H
#define NNC_TILE_H

#include "output.h"

#ifdef STEP_ELEMENTS
#include "dot.h"
#else
#define STEP_ELEMENTS 1
#define TILE_ACCUMULATE NNC_ACCUMULATE
typedef float tile_element;
NNC_INLINE vf vsplat_step(const tile_element *p) { return vsplat(*p); }
#endif

#ifdef HALF_PANELS
#include "half.h"
typedef half_weight tile_weight;
NNC_INLINE vf vload_weights(const tile_weight *p) { return vload_half(p); }
#else
typedef float tile_weight;
NNC_INLINE vf vload_weights(const tile_weight *p) { return vload(p); }
#endif

enum { PANEL = TILE_VECTORS * NNC_LANES, CACHE_LINE = 64 };
#ifndef PANEL_ROW
#define PANEL_ROW PANEL
#endif

// In a row without padding the last vector overlaps the one before, as its columns do, or else runs into the next row.
NNC_INLINE vf vload_from_row(const tile_weight *row, int v) {
  return vload_weights(row + imax(imin(v * NNC_LANES, PANEL_ROW - NNC_LANES), 0));
}

typedef struct {
  vf at[TILE_ROWS][TILE_VECTORS];
} tile;

// While the tiles of a block pass over one panel, each fetches its part of the next. Weights are read once in a run,
// so without this the first tile of every panel waits for memory.
typedef struct {
  uintptr_t next, step;
  int has_two_lines;
} prefetcher;

// For each step of depth, the tiles between them fetch so many elements of a size.
NNC_INLINE prefetcher prefetch_elements(const void *start, int64_t size, int64_t offset, int64_t count, int64_t tiles) {
  int64_t step = ceil_div(DEPTH_UNROLL * count * size, tiles);
  int has_two_lines = DEPTH_UNROLL > 1 && (!__builtin_constant_p(tiles) || step > CACHE_LINE);
  return (prefetcher){(uintptr_t)start + offset * size, (uintptr_t)imin(step, (1 + has_two_lines) * CACHE_LINE),
                      has_two_lines};
}
#define prefetch_from(start, offset, count, tiles) prefetch_elements(start, sizeof *(start), offset, count, tiles)

NNC_INLINE void tile_clear(tile *t) {
  NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) t->at[r][v] = vsplat(0);
  }
}

// The tile's shorter side is held in registers while the longer passes through one. Sum i takes held[i % HELD].
enum { HOLDS_WEIGHTS = TILE_VECTORS <= TILE_ROWS, HELD = HOLDS_WEIGHTS ? TILE_VECTORS : TILE_ROWS };
#define ROW_OF(i) (HOLDS_WEIGHTS ? (i) / HELD : (i) % HELD)
#define VECTOR_OF(i) (HOLDS_WEIGHTS ? (i) % HELD : (i) / HELD)

// The sums are separate variables, so that they can name their registers. The unused ones repeat sum 0, and vanish.
#define IS_USED(i) ((i) < TILE_ROWS * TILE_VECTORS)
#define SUM_IN_TILE(i) t->at[ROW_OF(IS_USED(i) * i)][VECTOR_OF(IS_USED(i) * i)]
#define DECLARE_SUM(i) NNC_SUM_VARIABLE(sum##i, i);
#define LOAD_SUM(i) if (IS_USED(i)) sum##i = SUM_IN_TILE(i);
#define STORE_SUM(i) if (IS_USED(i)) SUM_IN_TILE(i) = sum##i;
#define ADD_TO_SUM(i)                                                                                  \
  if (IS_USED(i)) {                                                                                    \
    if (i % HELD == 0) passing = tile_operand(!HOLDS_WEIGHTS, i / HELD, rows, step_k, step_weights);   \
    if (HOLDS_WEIGHTS) TILE_ACCUMULATE(sum##i, passing, held[i % HELD]);                               \
    if (!HOLDS_WEIGHTS) TILE_ACCUMULATE(sum##i, held[i % HELD], passing);                              \
  }
#define TILE_STEP(k, row_of_weights)                                                                                 \
  do {                                                                                                               \
    const int64_t step_k = first + (k) * STEP_ELEMENTS;                                                              \
    const tile_weight *const step_weights = row_of_weights;                                                          \
    vf held[HELD], passing;                                                                                          \
    NNC_UNROLL for (int h = 0; h < HELD; h++) held[h] = tile_operand(HOLDS_WEIGHTS, h, rows, step_k, step_weights);  \
    NNC_EACH_SUM(ADD_TO_SUM)                                                                                         \
  } while (0)

NNC_INLINE vf tile_operand(int is_weight, int index, const tile_element *const *rows, int64_t k,
                           const tile_weight *weights) {
  return is_weight ? vkeep(vload_from_row(weights, index)) : vsplat_step(rows[index] + k);
}

// Adds the products of so many steps along each row, from rows[r][first] on, with as many rows of the panel.
NNC_INLINE void tile_multiply(tile *t, const tile_element *const *rows, int64_t first, int64_t depth,
                              const tile_weight *weights, prefetcher *ahead) {
  // With one row the weights arrive no faster than memory gives them, and it gives more to several streams than to one.
  // Otherwise unrolling saves the loop's own instructions, which count when the core runs a second hardware thread.
  const int64_t rounds = depth / DEPTH_UNROLL, apart = TILE_ROWS == 1 ? rounds : 1;
  const int64_t advance = TILE_ROWS == 1 ? 1 : DEPTH_UNROLL;
  NNC_EACH_SUM(DECLARE_SUM)
  NNC_EACH_SUM(LOAD_SUM)
  NNC_ROLLED for (int64_t k = 0; k < rounds * advance; k += advance) {
    if (TILE_ROWS > 1) {
      __builtin_prefetch((const void *)ahead->next, 0, 2);
      if (ahead->has_two_lines) __builtin_prefetch((const void *)(ahead->next + CACHE_LINE), 0, 2);
      ahead->next += ahead->step;
    }
    NNC_UNROLL for (int u = 0; u < DEPTH_UNROLL; u++) TILE_STEP(k + u * apart, weights + (k + u * apart) * PANEL_ROW);
  }
  const int64_t done = rounds * DEPTH_UNROLL;
  if (__builtin_constant_p(depth)) {
    NNC_UNROLL for (int u = 0; u < DEPTH_UNROLL - 1; u++) {
      if (done + u < depth) TILE_STEP(done + u, weights + (done + u) * PANEL_ROW);
    }
  } else {
    NNC_ROLLED for (int64_t k = done; k < depth; k++) TILE_STEP(k, weights + k * PANEL_ROW);
  }
  NNC_EACH_SUM(STORE_SUM)
}

// A tile with more rows than there are repeats the last.
NNC_INLINE int64_t tile_row(int64_t r, int64_t rows) { return rows >= TILE_ROWS ? r : imin(r, rows - 1); }

// The column at which a panel's vector starts. Weights are packed to match.
NNC_INLINE int64_t panel_column(int64_t panel, int64_t v, int64_t columns) {
  int64_t column = panel * PANEL + v * NNC_LANES;
  return __builtin_constant_p(columns) && columns % PANEL == 0 ? column : imax(imin(column, columns - NNC_LANES), 0);
}

// Asks for the lines that tile_finish will read and write, so that they arrive while the sums are made.
NNC_INLINE void tile_expect(const output_params *p, const output *o, int64_t first_row, int64_t panel) {
  if (!p->is_far) return;
  NNC_UNROLL for (int i = 0; i <= EPILOGUE_OPERANDS; i++) {
    if (p->strides[i].column == 0 || p->strides[i].row == 0) continue;
    uintptr_t corner = (uintptr_t)element_at(p, o, i, first_row, panel_column(panel, 0, p->columns));
    NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
      NNC_UNROLL for (int byte = 0; byte < PANEL * element_bytes(i); byte += CACHE_LINE) {
        __builtin_prefetch((const void *)(corner + r * p->strides[i].row * element_bytes(i) + byte), 0, 3);
      }
    }
  }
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
