// The geometry of a window sliding over an image.
#ifndef NNC_WINDOW_H
#define NNC_WINDOW_H

typedef struct {
  int64_t input, output; // extents
  int64_t size, stride, dilation, before;
  int64_t step; // from one input position to the next, in elements
} window_axis;

// The input positions, padding included, that so many outputs read.
NNC_INLINE int64_t window_span(const window_axis *a, int64_t outputs) {
  return (outputs - 1) * a->stride + (a->size - 1) * a->dilation + 1;
}

#endif
