// Splits elementwise work into patches: a range of lines, and a range of the elements along each. A task is one patch.
#ifndef NNC_PATCHES_H
#define NNC_PATCHES_H

#include "nest.h"

typedef struct {
  nest patches; // its last two axes count patches across the lines and along them
  nnc_int lines, length;
  nnc_int patch_lines, patch_length; // the last patch in each direction also takes the remainder
  nnc_int across[NEST_OPERANDS], along[NEST_OPERANDS];
} patch_params;

typedef struct {
  nnc_int lines, length;
  nnc_int at[NEST_OPERANDS];
} patch;

NNC_INLINE patch patch_at(const patch_params *p, const cursor *c) {
  const nnc_int row = c->index[NEST_RANK - 2], column = c->index[NEST_RANK - 1];
  patch here;
  here.lines = row + 1 < p->patches.extents[NEST_RANK - 2] ? p->patch_lines : p->lines - row * p->patch_lines;
  here.length = column + 1 < p->patches.extents[NEST_RANK - 1] ? p->patch_length : p->length - column * p->patch_length;
  NNC_EACH_OPERAND(i) here.at[i] = c->at[i];
  return here;
}

// The address of an element of operand i, where p, args and here are in scope.
#define PATCH_ELEMENT(type, i, line, column) \
  ((type *)args[i] + (here->at[i] + (line) * p->across[i] + (column) * p->along[i]))

#endif
