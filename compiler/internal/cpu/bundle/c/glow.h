// A network compiled by nnc, with the ABI of a Glow bundle. Link with @name.o @libraries.
// Target: @target.
#ifndef _GLOW_BUNDLE_@NAME_H
#define _GLOW_BUNDLE_@NAME_H

#include <stdint.h>

#ifndef _GLOW_BUNDLE_COMMON_DEFS
#define _GLOW_BUNDLE_COMMON_DEFS

#define GLOW_SUCCESS 0

#define GLOW_MEM_ALIGN(size) __attribute__((aligned(size)))
#define GLOW_GET_ADDR(mutableBaseAddr, placeholderOff) ((uint8_t *)(mutableBaseAddr) + (placeholderOff))

typedef struct SymbolTableEntry {
  const char *name;
  uint64_t offset; // in bytes
  uint64_t size;   // in elements
  char kind;       // 1: it lies in the mutable area
} SymbolTableEntry;

typedef struct BundleConfig {
  uint64_t constantWeightVarsMemSize;
  uint64_t mutableWeightVarsMemSize;
  uint64_t activationsMemSize;
  uint64_t alignment;
  uint64_t numSymbols;
  const SymbolTableEntry *symbolTable;
} BundleConfig;

#endif

@description
#ifdef __cplusplus
extern "C" {
#endif

@api
// Computes the outputs from the inputs. The first area holds the contents of @name.weights.bin, and is only read.
// Calls at the same time may share it, but each needs its own other two. The result is GLOW_SUCCESS, or:
//   2  an area is null, or not aligned to @alignment bytes
//   3  the weights belong to another bundle, or are damaged; only the first call with an area looks for damage
//   4  the processor lacks instructions that the code uses
//   5  the network computed, or was given, an index that is out of range
int @entry(uint8_t *constantWeight, uint8_t *mutableWeight, uint8_t *activations);

#ifdef __cplusplus
}
#endif

#endif
