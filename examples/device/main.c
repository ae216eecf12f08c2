// Runs a folder for a microcontroller, here with standard input and output in place of a sensor and a display.
//
//   nnc net.tflite -target=cortex-m4 -o out
//   cc -Iout main.c out/*.c out/kernels/*.c -lm
#include <stdalign.h>
#include <stdio.h>

#include "net.h"

static alignas(NET_ALIGNMENT) char arena[NET_ARENA_BYTES];
static int8_t input[NET_INPUT0_COUNT], output[NET_OUTPUT0_COUNT];

int main(void) {
  while (fread(input, sizeof input, 1, stdin) == 1) {
    const int status = net_run(arena, input, output);
    if (status != 0) return status;
    fwrite(output, sizeof output, 1, stdout);
  }
  return 0;
}
