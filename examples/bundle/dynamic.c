// Calls a bundle through Glow's dynamic API, which gives sizes and offsets at run time.
// Any model with one float input will do:
//
//   model-compiler -model=resnet18.onnx -network-name=network -bundle-api=dynamic -emit-bundle=build
//   cc -Ibuild dynamic.c build/network.o -lm -o run
//   ./run build/network.weights.bin data input.bin logits
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "network.h"

static void fail(const char *problem, const char *subject) {
  fprintf(stderr, "%s: %s\n", subject, problem);
  exit(1);
}

static uint8_t *allocate(uint64_t bytes) {
  uint8_t *area = (uint8_t *)aligned_alloc(network_config.alignment, bytes);
  if (!area) fail("out of memory", "network");
  return area;
}

static const SymbolTableEntry *find(const char *name) {
  for (uint64_t i = 0; i < network_config.numSymbols; i++)
    if (strcmp(network_config.symbolTable[i].name, name) == 0) return &network_config.symbolTable[i];
  fail("the bundle has no such input or output", name);
  return NULL;
}

static void read_file(const char *path, uint8_t *into, uint64_t bytes) {
  FILE *file = fopen(path, "rb");
  if (!file || fread(into, 1, bytes, file) != bytes || fgetc(file) != EOF) {
    fail("it is missing, or has the wrong size", path);
  }
  fclose(file);
}

int main(int argc, char **argv) {
  if (argc != 5) fail("WEIGHTS INPUT_NAME INPUT_FILE OUTPUT_NAME", "usage");
  uint8_t *constant_area = allocate(network_config.constantWeightVarsMemSize);
  uint8_t *mutable_area = allocate(network_config.mutableWeightVarsMemSize);
  uint8_t *activations = allocate(network_config.activationsMemSize);
  const SymbolTableEntry *input = find(argv[2]), *output = find(argv[4]);
  read_file(argv[1], constant_area, network_config.constantWeightVarsMemSize);
  read_file(argv[3], mutable_area + input->offset, input->size * sizeof(float));

  int status = network(constant_area, mutable_area, activations);
  if (status != GLOW_SUCCESS) fprintf(stderr, "the bundle failed with status %d\n", status);
  const float *results = (const float *)(mutable_area + output->offset);
  for (uint64_t i = 0; status == GLOW_SUCCESS && i < output->size; i++) printf("%.9g\n", results[i]);

  free(constant_area);
  free(mutable_area);
  free(activations);
  return status;
}
