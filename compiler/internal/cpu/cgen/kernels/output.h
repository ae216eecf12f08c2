// The result of a matrix product or window operator, as batches of matrices whose rows are pixels and whose
// columns are channels, and the epilogue that is applied on the way there.
//
// The prelude defines EPILOGUE(x, operands), EPILOGUE_OPERANDS, and EPILOGUE_ARG, the first operand's place in args.
// The result and the operands have elements of 4 bytes, but for those whose bit in BYTE_OPERANDS is set: they are
// codes, and signed if it is set in SIGNED_OPERANDS too.
//
// A vector or tile that would hang over an edge is moved back inside, and computes some elements again, to the same
// bits. So only matrices with fewer columns than a vector has lanes need partial loads and stores.
#ifndef NNC_OUTPUT_H
#define NNC_OUTPUT_H

#include "codes.h"

enum { BATCH_AXES = 3 };

typedef struct {
  int64_t batch[BATCH_AXES], row, column;
} matrix_strides;

typedef struct {
  int64_t batches[BATCH_AXES], columns;
  matrix_strides strides[1 + EPILOGUE_OPERANDS]; // the result's, then the operands'; column strides are 1 or 0
  int64_t is_far;                                // the images are too large to be in a near cache
} output_params;

typedef struct {
  char *start[1 + EPILOGUE_OPERANDS];
} output;

NNC_INLINE int64_t element_bytes(int operand) { return BYTE_OPERANDS >> operand & 1 ? 1 : 4; }

NNC_INLINE void *element_at(const output_params *p, const output *o, int operand, int64_t row, int64_t column) {
  return o->start[operand] +
         (row * p->strides[operand].row + column * p->strides[operand].column) * element_bytes(operand);
}

NNC_INLINE int64_t batch_offset(const output_params *p, const matrix_strides *strides, int64_t batch) {
  int64_t offset = 0;
  NNC_UNROLL for (int axis = BATCH_AXES - 1; axis >= 0; axis--) {
    if (p->batches[axis] == 1) continue;
    offset += batch % p->batches[axis] * strides->batch[axis];
    batch /= p->batches[axis];
  }
  return offset;
}

NNC_INLINE output output_of_batch(const output_params *p, void *const *args, int64_t batch) {
  output o;
  NNC_UNROLL for (int i = 0; i <= EPILOGUE_OPERANDS; i++) {
    o.start[i] = (char *)args[i ? EPILOGUE_ARG + i - 1 : 0] + batch_offset(p, &p->strides[i], batch) * element_bytes(i);
  }
  return o;
}

// Where a span of that length starts, if it is wanted at start but must end by the limit.
NNC_INLINE int64_t moved_inside(int64_t start, int64_t length, int64_t limit) {
  return __builtin_constant_p(limit) && limit % length == 0 ? start : imax(imin(start, limit - length), 0);
}

NNC_INLINE vf vload_lanes(const float *p, int64_t lanes) {
  return lanes == NNC_LANES ? vload(p) : vload_part(p, lanes);
}

NNC_INLINE vf vload_operand(const void *p, int operand, int64_t step, int64_t lanes) {
  typedef int32_t any_word __attribute__((may_alias));
  // Asking the macro first spares most kernels the compiling of codes.h.
  if (!BYTE_OPERANDS || element_bytes(operand) == 4) {
    return step ? vload_lanes(p, lanes) : (vf)((vi){0} + *(const any_word *)p);
  }
  const vi codes = vload_some_codes(p, SIGNED_OPERANDS >> operand & 1, step ? lanes : 1);
  return (vf)(step ? codes : (vi){0} + codes[0]);
}

NNC_INLINE void finish_vector(const output_params *p, const output *o, vf x, int64_t row, int64_t column,
                              int64_t lanes) {
  vf operands[1 + EPILOGUE_OPERANDS];
  NNC_UNROLL for (int i = 1; i <= EPILOGUE_OPERANDS; i++) {
    operands[i] = vload_operand(element_at(p, o, i, row, column), i, p->strides[i].column, lanes);
  }
  operands[0] = EPILOGUE(x, operands);
  if (BYTE_OPERANDS & 1) {
    vstore_some_codes(element_at(p, o, 0, row, column), (vi)operands[0], lanes);
  } else {
    vstore_part(element_at(p, o, 0, row, column), operands[0], lanes);
  }
}

#endif
