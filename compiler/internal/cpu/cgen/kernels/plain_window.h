// Convolution and pooling of any type and rank, on row-major operands. The prelude defines element, accumulator,
// NEUTRAL, combine(a, b), WINDOW_RANK, WINDOW_WEIGHTED and, if that is 1, multiply(a, b). A task is one line of the
// result along its last axis, which is accumulated in the scratch.
typedef struct {
  int64_t groups;
  int64_t group_inputs, group_outputs; // channels
  int64_t input[WINDOW_RANK], output[WINDOW_RANK];
  int64_t size[WINDOW_RANK], strides[WINDOW_RANK], dilations[WINDOW_RANK], before[WINDOW_RANK];
} plain_window_params;

enum { LAST = WINDOW_RANK - 1 };

NNC_INLINE int64_t leading_product(const int64_t *extents) {
  int64_t product = 1;
  for (int axis = 0; axis < LAST; axis++) product *= extents[axis];
  return product;
}

// The input line that a line of the window meets for an output line, or -1 in the padding.
NNC_INLINE int64_t input_line(const plain_window_params *p, int64_t output_line, int64_t window_line) {
  int64_t line = 0, lines = 1;
  for (int axis = LAST - 1; axis >= 0; axis--) {
    const int64_t at = output_line % p->output[axis] * p->strides[axis] +
                       window_line % p->size[axis] * p->dilations[axis] - p->before[axis];
    if (at < 0 || at >= p->input[axis]) return -1;
    line += at * lines;
    lines *= p->input[axis];
    output_line /= p->output[axis];
    window_line /= p->size[axis];
  }
  return line;
}

NNC_INLINE int plain_window_tasks(const plain_window_params *p, void *const *args, int64_t begin, int64_t end,
                                  void *scratch) {
  const int64_t input_lines = leading_product(p->input), output_lines = leading_product(p->output);
  const int64_t window_lines = leading_product(p->size);
  const int64_t width = p->output[LAST], stride = p->strides[LAST];
  accumulator *results = scratch;
  for (int64_t task = begin; task < end; task++) {
    const int64_t plane = task / output_lines, first_channel = plane / p->group_outputs * p->group_inputs;
    for (int64_t i = 0; i < width; i++) results[i] = NEUTRAL;
    for (int64_t window_line = 0; window_line < window_lines; window_line++) {
      const int64_t line = input_line(p, task % output_lines, window_line);
      for (int64_t tap = 0; line >= 0 && tap < p->size[LAST]; tap++) {
        const int64_t shift = tap * p->dilations[LAST] - p->before[LAST];
        const int64_t from = ceil_div(imax(-shift, 0), stride);
        const int64_t to = imin(ceil_div(imax(p->input[LAST] - shift, 0), stride), width);
        for (int64_t channel = 0; from < to && channel < p->group_inputs; channel++) {
          const element *x = (const element *)args[1] +
                             ((first_channel + channel) * input_lines + line) * p->input[LAST] +
                             (from * stride + shift);
#if WINDOW_WEIGHTED
          const int64_t filter = plane % (p->groups * p->group_outputs) * p->group_inputs + channel;
          const accumulator weight =
              ((const element *)args[2])[(filter * window_lines + window_line) * p->size[LAST] + tap];
          NNC_INDEPENDENT(i, to - from,
                          results[from + i] = combine(results[from + i], multiply(weight, x[i * stride])));
#else
          NNC_INDEPENDENT(i, to - from, results[from + i] = combine(results[from + i], x[i * stride]));
#endif
        }
      }
    }
    for (int64_t i = 0; i < width; i++) ((element *)args[0])[task * width + i] = (element)results[i];
  }
  return NNC_KERNEL_OK;
}
