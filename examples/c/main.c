// Runs a saved model from C. This one is dense.onnx, which takes float32[rows,32]:
//
//   nnc dense.onnx -dim rows=1..512 -o out
//   cc -Iout main.c out/libdense.a -lm -pthread -o example
//   ./example out/dense.weights 8
#include <stdio.h>
#include <stdlib.h>

#include "dense.h"

static void check(nnc_status status) {
  if (status == NNC_OK) return;
  fprintf(stderr, "%s\n", dense_status_text(status));
  exit(1);
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s WEIGHTS ROWS\n", argv[0]);
    return 2;
  }
  void *weights;
  check(dense_load_weights(argv[1], &weights));
  void *arena = dense_create_arena();
  dense_pool *pool = dense_create_pool(0);

  // The dimensions may be any that the model was saved for.
  const int64_t dims[] = {atoi(argv[2]), 32};
  nnc_tensor input = {.dtype = NNC_FLOAT32, .rank = 2, .dims = dims}, output = {0};
  check(dense_describe_outputs(&input, &output));

  size_t count = (size_t)(dims[0] * dims[1]);
  float *x = calloc(count, sizeof *x), *y = malloc(output.bytes);
  for (size_t i = 0; x && i < count; i++) x[i] = (float)(i % 7);
  input.data = x;
  input.bytes = count * sizeof *x;
  output.data = y;
  check(dense_run(weights, arena, pool, &input, &output));
  for (size_t i = 0; i < output.bytes / sizeof *y; i++) printf("%g\n", y[i]);

  free(x);
  free(y);
  dense_destroy_pool(pool);
  free(arena);
  free(weights);
  return 0;
}
