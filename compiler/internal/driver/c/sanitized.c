// Runs one plan on blocks read from standard input, and writes its outputs. The table of kernels comes first.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern NNC_HIDDEN const nnc_functions nnc_runtime;

static void require(int condition, const char *failure) {
  if (condition) return;
  fprintf(stderr, "%s\n", failure);
  exit(1);
}

static size_t read_number(void) {
  uint64_t number;
  require(fread(&number, sizeof number, 1, stdin) == 1, "the input is cut short");
  return number;
}

static char *read_block(size_t *size) {
  void *block;
  *size = read_number();
  size_t given = read_number();
  require(posix_memalign(&block, 64, *size) == 0, "out of memory");
  memset(block, 0xff, *size);
  require(fread(block, 1, given, stdin) == given, "the input is cut short");
  return block;
}

int main(void) {
  size_t inputs = read_number(), outputs = read_number(), count = 1 + inputs + outputs + read_number();
  char *slots[count];
  size_t sizes[count], plan_size;
  nnc_frame frame = {.plan = (const int64_t *)read_block(&plan_size), .kernels = kernels, .slots = slots};
  for (size_t i = 0; i < count; i++) slots[i] = read_block(&sizes[i]);
  require(nnc_runtime.execute(&frame) == NNC_RUN_OK, "an index is out of range");
  for (size_t i = 1 + inputs; i < 1 + inputs + outputs; i++) fwrite(slots[i], 1, sizes[i], stdout);
  return 0;
}
