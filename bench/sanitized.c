// Runs a saved folder once, in an arena of exactly the stated size. The arguments are its weights and the threads.
// The inputs come from standard input, and the outputs go to standard output. The build defines MODEL(name),
// ARENA_BYTES, OUTPUTS, and INPUTS, which lists the inputs with no data.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(int holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "cannot %s\n", what);
  exit(1);
}

int main(int argc, char **argv) {
  nnc_tensor inputs[] = {INPUTS}, outputs[OUTPUTS] = {0};
  for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++) {
    inputs[i].data = malloc(inputs[i].bytes);
    require(fread(inputs[i].data, 1, inputs[i].bytes, stdin) == inputs[i].bytes, "read an input");
  }
  void *weights, *arena;
  require(argc == 3 && MODEL(load_weights)(argv[1], &weights) == NNC_OK, "load the weights");
  require(MODEL(describe_outputs)(inputs, outputs) == NNC_OK, "describe the outputs");
  for (int i = 0; i < OUTPUTS; i++) outputs[i].data = malloc(outputs[i].bytes);
  require(posix_memalign(&arena, 64, ARENA_BYTES) == 0, "allocate the arena");
  memset(arena, 0xff, ARENA_BYTES); // NaN, wherever a kernel reads what none has written
  void *pool = MODEL(create_pool)(atoi(argv[2]));
  require(MODEL(run_in)(weights, arena, ARENA_BYTES, pool, inputs, outputs) == NNC_OK, "run");
  for (int i = 0; i < OUTPUTS; i++) fwrite(outputs[i].data, 1, outputs[i].bytes, stdout);
  return 0;
}
