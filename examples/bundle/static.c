// Calls a bundle through Glow's static API, with no heap and no files. The model is MNIST from the ONNX model zoo:
//
//   model-compiler -model=mnist.onnx -emit-bundle=build
//   cc -Ibuild static.c build/mnist.o -lm -o digit
//   ./digit < pixels    # 28 x 28 bytes
#include <stdio.h>

#include "mnist.h"

GLOW_MEM_ALIGN(MNIST_MEM_ALIGN)
static uint8_t constant_area[MNIST_CONSTANT_MEM_SIZE] = {
#include "mnist.weights.txt"
};

GLOW_MEM_ALIGN(MNIST_MEM_ALIGN) static uint8_t mutable_area[MNIST_MUTABLE_MEM_SIZE];
GLOW_MEM_ALIGN(MNIST_MEM_ALIGN) static uint8_t activations[MNIST_ACTIVATIONS_MEM_SIZE];

int main(void) {
  float *pixels = (float *)GLOW_GET_ADDR(mutable_area, MNIST_Input3);
  const float *scores = (const float *)GLOW_GET_ADDR(mutable_area, MNIST_Plus214_Output_0);
  for (int i = 0; i < 28 * 28; i++) {
    int level = getchar();
    if (level == EOF) {
      fprintf(stderr, "want 28 x 28 bytes on standard input\n");
      return 1;
    }
    pixels[i] = (float)level / 255;
  }

  int status = mnist(constant_area, mutable_area, activations);
  if (status != GLOW_SUCCESS) {
    fprintf(stderr, "the bundle failed with status %d\n", status);
    return 1;
  }
  int best = 0;
  for (int digit = 1; digit < 10; digit++)
    if (scores[digit] > scores[best]) best = digit;
  printf("%d %g\n", best, scores[best]);
  return 0;
}
