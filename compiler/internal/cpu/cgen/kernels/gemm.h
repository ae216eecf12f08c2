// Batches of A x B, which covers pointwise convolutions. A's rows are contiguous. B is packed already, or has any
// strides and is packed into scratch. A task is a block of rows times a block of panels.
#include "pack.h"

typedef struct {
  output_params output;
  matrix_strides a, b;
  int64_t rows, depth;
  int64_t block_rows; // a multiple of TILE_ROWS
  int64_t block_panels;
  int64_t packs, serves_any_rows;
  int64_t fetches_rows; // the weights stay in cache, so tiles fetch the next block of A instead
} gemm_params;

enum { STREAMS = 4 };

// A kernel that serves any number of rows may be given one, as a decoder's are. It then reads as a tile of one row
// does.
NNC_INLINE void gemm_multiply_row(tile *t, const float *row, int64_t depth, const tile_weight *weights) {
  const int64_t apart = depth / STREAMS;
  vf sums[TILE_VECTORS] = {0};
  NNC_ROLLED for (int64_t first = 0; first < apart; first++) {
    NNC_UNROLL for (int stream = 0; stream < STREAMS; stream++) {
      const int64_t k = first + stream * apart;
      NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        sums[v] += vsplat(row[k]) * vload_from_row(weights + k * PANEL_ROW, v);
      }
    }
  }
  NNC_ROLLED for (int64_t k = STREAMS * apart; k < depth; k++) {
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
      sums[v] += vsplat(row[k]) * vload_from_row(weights + k * PANEL_ROW, v);
    }
  }
  NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) {
    NNC_UNROLL for (int v = 0; v < TILE_VECTORS; v++) t->at[r][v] = sums[v];
  }
}

NNC_INLINE void gemm_panel(const gemm_params *p, const output *o, const float *a, const tile_weight *weights,
                           int64_t panel, int64_t first_row) {
  prefetcher ahead = prefetch_from(weights, p->depth * PANEL, PANEL, p->block_rows / TILE_ROWS);
  if (p->fetches_rows) {
    int64_t panels = ceil_div(p->output.columns, PANEL), block = p->block_rows * p->a.row;
    ahead = prefetch_from(a, first_row * p->a.row + block + panel * block / panels, TILE_ROWS, panels);
  }
  int64_t end_row = imin(first_row + p->block_rows, p->rows);
  NNC_ROLLED for (int64_t wanted = first_row; wanted < end_row; wanted += TILE_ROWS) {
    int64_t row = moved_inside(wanted, TILE_ROWS, p->rows);
    const float *rows[TILE_ROWS];
    NNC_UNROLL for (int r = 0; r < TILE_ROWS; r++) rows[r] = a + (row + tile_row(r, p->rows)) * p->a.row;
    tile_expect(&p->output, o, row, panel);
    tile t;
    if (p->serves_any_rows && p->rows == 1) {
      gemm_multiply_row(&t, a, p->depth, weights);
    } else {
      tile_clear(&t);
      tile_multiply(&t, rows, 0, p->depth, weights, &ahead);
    }
    tile_finish(&p->output, o, &t, row, p->rows, panel);
  }
}

NNC_INLINE int gemm_tasks(const gemm_params *p, void *const *args, int64_t begin, int64_t end, void *scratch) {
  int64_t panels = ceil_div(p->output.columns, PANEL);
  int64_t column_blocks = ceil_div(panels, p->block_panels), row_blocks = ceil_div(p->rows, p->block_rows);
  int64_t in_scratch = -1;
  for (int64_t task = begin; task < end; task++) {
    int64_t column_block = task % column_blocks, row_block = task / column_blocks % row_blocks;
    int64_t batch = task / column_blocks / row_blocks;
    int64_t first_panel = column_block * p->block_panels, block = batch * column_blocks + column_block;
    output o = output_of_batch(&p->output, args, batch);
    const float *a = (const float *)args[1] + batch_offset(&p->output, &p->a, batch);
    NNC_ROLLED for (int64_t panel = first_panel; panel < imin(first_panel + p->block_panels, panels); panel++) {
      void *weights = p->packs ? (tile_weight *)scratch + (panel - first_panel) * p->depth * PANEL
                               : (tile_weight *)args[2] + panel * p->depth * PANEL;
      if (p->packs && in_scratch != block) {
        const float *b = (const float *)args[2] + batch_offset(&p->output, &p->b, batch);
        pack_panel(weights, b, &p->b, p->depth, p->output.columns, panel);
      }
      gemm_panel(p, &o, a, weights, panel, row_block * p->block_rows);
    }
    in_scratch = block;
  }
  return NNC_KERNEL_OK;
}
