// What a saved model's entry points do: choose a plan by the inputs, check the caller's memory, and run it.
// The model's own header, which has the public types, comes first.
#ifndef NNC_ENTRY_H
#define NNC_ENTRY_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "nnc_runtime.h"

extern NNC_HIDDEN const nnc_functions nnc_runtime;

typedef struct {
  nnc_dtype dtype;
  size_t element_bytes, bytes;
  int rank;
  const int64_t *dims;
  const char *contents; // of an input that the plan was specialised for
} port;

typedef struct {
  const int64_t *table;
  const port *inputs, *outputs;
  int segment_count;
  const size_t *segments; // their offsets in the weights
} compiled_plan;

typedef struct {
  const char *id; // the weights begin with it
  int input_count, output_count;
  size_t weight_bytes;
  nnc_kernel *const *kernels;
  const compiled_plan *plans;
  size_t plan_count;
  uint64_t *runs; // null unless the model has a seeded random operator
} compiled_model;

// Each word is stored from its lowest seven bits up, with the sign in the very lowest. A byte's top bit says that more follow.
static inline void unpack(int64_t *words, const uint8_t *bytes, size_t count) {
  uint64_t folded = 0;
  for (size_t i = 0, shift = 0; i < count; i++) {
    folded |= (uint64_t)(bytes[i] & 0x7f) << shift;
    shift += 7;
    if (bytes[i] & 0x80) continue;
    *words++ = (int64_t)(folded >> 1 ^ -(folded & 1));
    folded = shift = 0;
  }
}

enum { ALIGNMENT = 64, HUGE_PAGE = 2 << 20, HUGE_FROM = 256 << 10 };

static inline int holds(const nnc_tensor *t, const port *p) {
  return p->bytes == 0 || (t->data && t->bytes >= p->bytes && (uintptr_t)t->data % p->element_bytes == 0);
}

static inline int fits(const nnc_tensor *t, const port *p) {
  if (t->dtype != p->dtype || t->rank != p->rank || (t->rank > 0 && !t->dims)) return 0;
  for (int axis = 0; axis < p->rank; axis++)
    if (t->dims[axis] != p->dims[axis]) return 0;
  return !p->contents || (holds(t, p) && memcmp(t->data, p->contents, p->bytes) == 0);
}

static inline const compiled_plan *choose(const compiled_model *model, const nnc_tensor *inputs) {
  for (const compiled_plan *plan = model->plans; plan < model->plans + model->plan_count; plan++) {
    int fitting = 0;
    while (fitting < model->input_count && fits(&inputs[fitting], &plan->inputs[fitting])) fitting++;
    if (fitting == model->input_count) return plan;
  }
  return NULL;
}

static inline nnc_status describe(const compiled_model *model, const nnc_tensor *inputs, nnc_tensor *outputs) {
  if ((!inputs && model->input_count > 0) || !outputs) return NNC_ERROR_BUFFER;
  const compiled_plan *plan = choose(model, inputs);
  if (!plan) return NNC_ERROR_SHAPE;
  for (int i = 0; i < model->output_count; i++) {
    const port *p = &plan->outputs[i];
    outputs[i] = (nnc_tensor){p->dtype, p->rank, p->dims, outputs[i].data, p->bytes};
  }
  return NNC_OK;
}

static inline int is_own(const compiled_model *model, const void *weights) { return memcmp(weights, model->id, strlen(model->id)) == 0; }

static inline nnc_status check(const compiled_model *model, const void *weights) {
  if (!weights) return NNC_ERROR_BUFFER;
  int is_whole = is_own(model, weights) && nnc_is_sound(&nnc_runtime, weights, model->weight_bytes);
  return is_whole ? NNC_OK : NNC_ERROR_WEIGHTS;
}

static inline nnc_status run(const compiled_model *model, const void *weights, void *arena, nnc_pool *pool, const nnc_tensor *inputs,
                             nnc_tensor *outputs) {
  if (!weights || !arena || ((uintptr_t)weights | (uintptr_t)arena) % ALIGNMENT != 0) return NNC_ERROR_BUFFER;
  if ((!inputs && model->input_count > 0) || !outputs) return NNC_ERROR_BUFFER;
  if (!is_own(model, weights)) return NNC_ERROR_WEIGHTS;
  const compiled_plan *plan = choose(model, inputs);
  if (!plan) return NNC_ERROR_SHAPE;

  char *slots[1 + model->input_count + model->output_count + plan->segment_count], **slot = slots;
  *slot++ = arena;
  for (int i = 0; i < model->input_count; i++) {
    if (!holds(&inputs[i], &plan->inputs[i])) return NNC_ERROR_BUFFER;
    *slot++ = inputs[i].data;
  }
  for (int i = 0; i < model->output_count; i++) {
    const port *p = &plan->outputs[i];
    if (!holds(&outputs[i], p)) return NNC_ERROR_BUFFER;
    outputs[i] = (nnc_tensor){p->dtype, p->rank, p->dims, outputs[i].data, outputs[i].bytes};
    *slot++ = outputs[i].data;
  }
  for (int i = 0; i < plan->segment_count; i++) *slot++ = (char *)weights + plan->segments[i];

  nnc_frame frame = {.plan = plan->table, .kernels = model->kernels, .slots = slots, .pool = pool, .runs = model->runs};
  const int status = nnc_runtime.execute(&frame);
  return status == NNC_RUN_OK ? NNC_OK : status == NNC_RUN_BAD_INDEX ? NNC_ERROR_INDEX : NNC_ERROR_VALUE;
}

// Large blocks ask for huge pages, which spare the TLB.
static inline void *allocate(size_t bytes) {
  size_t unit = bytes >= HUGE_FROM ? HUGE_PAGE : ALIGNMENT, rounded = (bytes / unit + 1) * unit;
  void *block = aligned_alloc(unit, rounded);
  if (block && unit == HUGE_PAGE) madvise(block, rounded, MADV_HUGEPAGE);
  return block;
}

static inline nnc_status load(const compiled_model *model, const char *path, void **weights) {
  if (!path || !weights) return NNC_ERROR_BUFFER;
  *weights = NULL;
  FILE *file = fopen(path, "rbe");
  if (!file) return NNC_ERROR_SYSTEM;
  void *block = allocate(model->weight_bytes);
  nnc_status status = NNC_ERROR_SYSTEM;
  if (block) {
    int whole = fread(block, 1, model->weight_bytes, file) == model->weight_bytes && fgetc(file) == EOF;
    if (!ferror(file)) status = whole ? check(model, block) : NNC_ERROR_WEIGHTS;
  }
  fclose(file);
  if (status == NNC_OK)
    *weights = block;
  else
    free(block);
  return status;
}

static inline const char *explain(nnc_status status) {
  switch (status) {
    case NNC_OK: return "success";
    case NNC_ERROR_SHAPE: return "the model was not compiled for inputs of these types, shapes or values";
    case NNC_ERROR_BUFFER: return "a pointer is null or not aligned, or a tensor has too few bytes";
    case NNC_ERROR_WEIGHTS: return "the weights are damaged or cut short, or belong to another library";
    case NNC_ERROR_PROCESSOR: return "this processor lacks instructions that the model was compiled for";
    case NNC_ERROR_INDEX: return "an index is out of range";
    case NNC_ERROR_VALUE: return "an integer is divided by zero, or a sequence length is out of range";
    case NNC_ERROR_SYSTEM: return "a file could not be read, or memory ran out";
  }
  return "unknown status";
}

#endif
