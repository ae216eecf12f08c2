// A nest of NEST_RANK loops that moves through NEST_OPERANDS operands at once. Operand 0 is the output.
#ifndef NNC_NEST_H
#define NNC_NEST_H

#define NNC_EACH_OPERAND(i) NNC_UNROLL for (int i = 0; i < NEST_OPERANDS; i++)

// A local copy of the operands' addresses stays in registers, since no store can alias it.
#define NNC_COPY_POINTERS(copy, pointers) \
  void *copy[NEST_OPERANDS];              \
  NNC_EACH_OPERAND(i) copy[i] = pointers[i]

typedef struct {
  nnc_int extents[NEST_RANK];
  nnc_int strides[NEST_RANK][NEST_OPERANDS];
} nest;

typedef struct {
  nnc_int index[NEST_RANK];
  nnc_int at[NEST_OPERANDS]; // in elements
} cursor;

NNC_INLINE cursor nest_seek(const nest *n, nnc_int position) {
  cursor c = {{0}, {0}};
  NNC_UNROLL for (int axis = NEST_RANK - 1; axis >= 0; axis--) {
    if (position == 0 || n->extents[axis] == 1) continue;
    c.index[axis] = position % n->extents[axis];
    position /= n->extents[axis];
    NNC_EACH_OPERAND(i) c.at[i] += c.index[axis] * n->strides[axis][i];
  }
  return c;
}

// After the last position comes the first.
NNC_INLINE void nest_advance(const nest *n, cursor *c) {
  int carry = 1;
  NNC_UNROLL for (int axis = NEST_RANK - 1; axis >= 0; axis--) {
    if (!carry || n->extents[axis] == 1) continue;
    carry = ++c->index[axis] == n->extents[axis];
    if (carry) {
      c->index[axis] = 0;
      NNC_EACH_OPERAND(i) c->at[i] -= (n->extents[axis] - 1) * n->strides[axis][i];
    } else {
      NNC_EACH_OPERAND(i) c->at[i] += n->strides[axis][i];
    }
  }
}

#endif
