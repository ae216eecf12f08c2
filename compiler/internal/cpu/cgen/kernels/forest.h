// Decision trees, as graph.Forest describes them. The prelude defines key, element, NEUTRAL and combine(a, b).
// A task is a block of rows.
//
// A walk is a chain of dependent loads, and its turns cannot be predicted. So several walks take their steps in turn,
// and a turn is arithmetic instead of a branch.
#include "scalar.h"

typedef struct {
  int64_t rows, trees, features, targets, width, task_rows;
} forest_params;

typedef struct {
  key threshold, feature, next, leaf;
} tree_node;

enum { WALKS = 8 };

// Takes each walk to its leaf. The rows of the walks lie row_stride apart.
NNC_INLINE void descend(const tree_node *nodes, uint32_t at[WALKS], const key *rows, int64_t row_stride) {
  key leaves;
  do {
    leaves = 0;
    NNC_UNROLL for (int walk = 0; walk < WALKS; walk++) {
      const tree_node *node = nodes + at[walk];
      leaves |= node->leaf;
      at[walk] = (uint32_t)node->next + (rows[walk * row_stride + node->feature] > node->threshold);
    }
  } while (leaves < 0);
}

NNC_INLINE void vote(const forest_params *p, void *const *args, key leaf, element *restrict scores) {
  const element *restrict weights = (const element *)args[4] + leaf * p->width;
  if (p->width < p->targets) scores += ((const int32_t *)args[5])[leaf];
  for (int64_t i = 0; i < p->width; i++) scores[i] = combine(scores[i], weights[i]);
}

NNC_INLINE int forest_tasks(const forest_params *p, void *const *args, int64_t begin, int64_t end,
                            NNC_UNUSED void *scratch) {
  element *out = args[0];
  const key *keys = args[1];
  const tree_node *nodes = args[2];
  const int32_t *roots = args[3];
  uint32_t at[WALKS];
  for (int64_t task = begin; task < end; task++) {
    const int64_t first = task * p->task_rows, last = imin(first + p->task_rows, p->rows);
    const int64_t grouped = last - (last - first) % WALKS;
    for (int64_t i = first * p->targets; i < last * p->targets; i++) out[i] = NEUTRAL;

    // Several rows walk one tree.
    for (int64_t tree = 0; first < grouped && tree < p->trees; tree++) {
      for (int64_t row = first; row < grouped; row += WALKS) {
        NNC_UNROLL for (int walk = 0; walk < WALKS; walk++) at[walk] = roots[tree];
        descend(nodes, at, keys + row * p->features, p->features);
        NNC_UNROLL for (int walk = 0; walk < WALKS; walk++) {
          vote(p, args, nodes[at[walk]].leaf, out + (row + walk) * p->targets);
        }
      }
    }

    // Each row that is left over walks several trees. The last tree stands in for those past the end.
    for (int64_t tree = 0; grouped < last && tree < p->trees; tree += WALKS) {
      for (int64_t row = grouped; row < last; row++) {
        NNC_UNROLL for (int walk = 0; walk < WALKS; walk++) at[walk] = roots[imin(tree + walk, p->trees - 1)];
        descend(nodes, at, keys + row * p->features, 0);
        NNC_UNROLL for (int walk = 0; walk < WALKS; walk++) {
          if (tree + walk < p->trees) vote(p, args, nodes[at[walk]].leaf, out + row * p->targets);
        }
      }
    }
  }
  return NNC_KERNEL_OK;
}
