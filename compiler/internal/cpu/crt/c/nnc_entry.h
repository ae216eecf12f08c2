// What a saved model's entry points do: check the caller's memory, and hand it to the runtime.
// The model's own header, which has the public types, comes first.
#ifndef NNC_ENTRY_H
#define NNC_ENTRY_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

#include "nnc_plans.h"

typedef struct {
  const char *id; // the weights begin with it
  int input_count, output_count;
  int output_words; // of the longest list of output types
  size_t weight_bytes;
  const nnc_plan *plans;
  int64_t plan_count;
  int is_lean;    // its arena must not be rounded up
  uint64_t *runs; // null unless the model has state or a seeded random operator
} compiled_model;

// Each word is stored from its lowest seven bits up, with the sign in the very lowest.
// A byte's top bit says that more follow.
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

enum { ALIGNMENT = 64, HUGE_PAGE = 2 << 20, HUGE_FROM = 256 << 10, MAX_RANK = 32, REMEMBERED_TYPES = 8 };

// Large blocks ask for huge pages, which spare the TLB.
static inline void *allocate(size_t bytes, int is_lean) {
#ifndef __linux__
  is_lean = 1;
#endif
  const size_t unit = bytes >= HUGE_FROM && !is_lean ? HUGE_PAGE : ALIGNMENT;
  const size_t rounded = bytes > 0 ? ((bytes - 1) / unit + 1) * unit : unit;
  void *block = aligned_alloc(unit, rounded);
#ifdef __linux__
  if (block && unit == HUGE_PAGE) madvise(block, rounded, MADV_HUGEPAGE);
#endif
  return block;
}

static inline size_t element_bytes(nnc_dtype dtype) {
  switch (dtype) {
    case NNC_INT64: case NNC_UINT64: case NNC_FLOAT64: return 8;
    case NNC_INT32: case NNC_UINT32: case NNC_FLOAT32: return 4;
    case NNC_INT16: case NNC_UINT16: case NNC_FLOAT16: case NNC_BFLOAT16: return 2;
    default: return 1;
  }
}

// No tensor has as many bytes as the result for a shape that overflows.
static inline size_t needed_bytes(const nnc_tensor *t) {
  size_t bytes = element_bytes(t->dtype);
  for (int axis = 0; axis < t->rank; axis++)
    if (__builtin_mul_overflow(bytes, t->dims[axis], &bytes)) bytes = SIZE_MAX;
  return bytes;
}

static inline int holds(const nnc_tensor *t) {
  const size_t bytes = needed_bytes(t);
  return bytes == 0 || (t->data && t->bytes >= bytes && (uintptr_t)t->data % element_bytes(t->dtype) == 0);
}

// Returns a copy of the outputs' types that outlives the call. The including file gives OPEN_OUTPUT_WORDS.
static inline const int64_t *lasting_types(const nnc_run *run) {
  const nnc_terms *terms = (const nnc_terms *)run->chosen->terms;
#if OPEN_OUTPUT_WORDS
  // There are several, since a decoder's outputs are its next inputs.
  static _Thread_local struct {
    unsigned newest;
    int64_t types[REMEMBERED_TYPES][OPEN_OUTPUT_WORDS];
  } ring;
  const size_t bytes = run->output_words * sizeof(int64_t);
  if (terms->output_holes.count > 0) {
    if (memcmp(ring.types[ring.newest], run->output_types, bytes) != 0) ring.newest++;
    return memcpy(ring.types[ring.newest %= REMEMBERED_TYPES], run->output_types, bytes);
  }
#endif
  return run->chosen->terms + terms->output_types.start;
}

// What an entry point does once the runtime knows sizes.
typedef enum { MEASURE, USE_GIVEN, GROW } memory_use;

// The outputs may be null for a call that measures.
static inline nnc_status provide_outputs(const compiled_model *model, nnc_run *run, memory_use use, char **data,
                                         nnc_tensor *outputs) {
  const int64_t *type = lasting_types(run);
  nnc_status status = NNC_OK;
  for (int i = 0; outputs && i < model->output_count; type += 2 + type[1], i++) {
    nnc_tensor *t = &outputs[i];
    *t = (nnc_tensor){(nnc_dtype)type[0], (int)type[1], type[1] > 0 ? type + 2 : NULL, t->data, t->bytes};
    const size_t bytes = needed_bytes(t);
    if (use == GROW && !(t->data = malloc(bytes > 0 ? bytes : 1))) status = NNC_ERROR_SYSTEM;
    if (use == USE_GIVEN && !holds(t)) status = NNC_ERROR_BUFFER;
    if (use != USE_GIVEN) t->bytes = bytes;
    data[i] = t->data;
  }
  run->has_outputs = 1;
  return status;
}

static inline nnc_status provide_arena(const compiled_model *model, nnc_run *run, memory_use use, nnc_arena *arena) {
  if ((uint64_t)run->wanted_bytes > SIZE_MAX / 3 * 2) return use == GROW ? NNC_ERROR_SYSTEM : NNC_ERROR_ARENA;
  if (arena->bytes < (size_t)run->wanted_bytes) {
    if (use != GROW) return NNC_ERROR_ARENA;
    // Shapes that grow a little at every run must not cost a new arena each. Untouched pages are free.
    const size_t bytes = run->wanted_bytes + (arena->data && !model->is_lean ? run->wanted_bytes / 2 : 0);
    void *larger = allocate(bytes, model->is_lean);
    if (!larger) return NNC_ERROR_SYSTEM;
    if (run->kept_bytes > 0) memcpy(larger, arena->data, run->kept_bytes);
    free(arena->data);
    *arena = (nnc_arena){larger, bytes};
  }
  run->arena = arena->data;
  run->arena_bytes = (int64_t)arena->bytes < 0 ? INT64_MAX : (int64_t)arena->bytes;
  return NNC_OK;
}

static inline nnc_status status_of(int ending) {
  switch (ending) {
    case NNC_RUN_OK: return NNC_OK;
    case NNC_RUN_NO_PLAN: return NNC_ERROR_SHAPE;
    case NNC_RUN_BAD_INDEX: return NNC_ERROR_INDEX;
    default: return NNC_ERROR_VALUE;
  }
}

// A call that measures sets the arena's bytes.
static inline nnc_status drive(const compiled_model *model, memory_use use, const void *weights, nnc_arena *arena,
                               nnc_pool *pool, const nnc_tensor *inputs, nnc_tensor *outputs) {
  if (!inputs && model->input_count > 0) return NNC_ERROR_BUFFER;
  int words = 0, has_data = 1;
  for (int i = 0; i < model->input_count; words += 2 + inputs[i++].rank)
    if (inputs[i].rank < 0 || inputs[i].rank > MAX_RANK || (inputs[i].rank > 0 && !inputs[i].dims))
      return NNC_ERROR_SHAPE;
  int64_t input_types[words + 1], *word = input_types, output_types[model->output_words + 1];
  char *data[model->input_count + model->output_count + 1];
  for (int i = 0; i < model->input_count; i++) {
    *word++ = inputs[i].dtype;
    *word++ = inputs[i].rank;
    for (int axis = 0; axis < inputs[i].rank; axis++) *word++ = inputs[i].dims[axis];
    const int is_whole = holds(&inputs[i]);
    data[i] = is_whole ? inputs[i].data : NULL;
    has_data &= is_whole;
  }
  nnc_run run = {
      .frame = {.pool = pool, .runs = model->runs},
      .runtime = &nnc_runtime,
      .plans = model->plans,
      .plan_count = model->plan_count,
      .weights = weights,
      .input_types = input_types,
      .tensors = data,
      .arena_bytes = -1,
      .output_types = output_types,
  };
  int ending = nnc_plans.start(&run);
  for (; ending == NNC_RUN_NEEDS_MEMORY; ending = nnc_plans.proceed(&run)) {
    const _Bool is_last = ((const nnc_terms *)run.chosen->terms)->is_last;
    if (use == MEASURE && !is_last) return NNC_ERROR_DATA;
    if (use != MEASURE && !has_data) return NNC_ERROR_BUFFER;
    nnc_status status = is_last ? provide_outputs(model, &run, use, data + model->input_count, outputs) : NNC_OK;
    if (use == MEASURE) arena->bytes = run.wanted_bytes;
    if (status == NNC_OK) status = provide_arena(model, &run, use, arena);
    if (use == MEASURE || status != NNC_OK) return status;
  }
  return status_of(ending);
}

static inline nnc_status describe(const compiled_model *model, const nnc_tensor *inputs, nnc_tensor *outputs) {
  return outputs ? drive(model, MEASURE, NULL, &(nnc_arena){0}, NULL, inputs, outputs) : NNC_ERROR_BUFFER;
}

static inline nnc_status measure_arena(const compiled_model *model, const nnc_tensor *inputs, size_t *bytes) {
  if (!bytes) return NNC_ERROR_BUFFER;
  nnc_arena arena = {0};
  const nnc_status status = drive(model, MEASURE, NULL, &arena, NULL, inputs, NULL);
  *bytes = arena.bytes;
  return status;
}

static inline int is_own(const compiled_model *model, const void *weights) {
  return memcmp(weights, model->id, strlen(model->id)) == 0;
}

static inline nnc_status check(const compiled_model *model, const void *weights) {
  if (!weights) return NNC_ERROR_BUFFER;
  int is_whole = is_own(model, weights) && nnc_is_sound(&nnc_runtime, weights, model->weight_bytes);
  return is_whole ? NNC_OK : NNC_ERROR_WEIGHTS;
}

static inline nnc_status run(const compiled_model *model, memory_use use, const void *weights, nnc_arena *arena,
                             nnc_pool *pool, const nnc_tensor *inputs, nnc_tensor *outputs) {
  for (int i = 0; use == GROW && outputs && i < model->output_count; i++) outputs[i].data = NULL;
  if (!weights || !arena || !outputs || ((uintptr_t)weights | (uintptr_t)arena->data) % ALIGNMENT != 0)
    return NNC_ERROR_BUFFER;
  if (!arena->data && (use != GROW || arena->bytes > 0)) return NNC_ERROR_BUFFER;
  if (!is_own(model, weights)) return NNC_ERROR_WEIGHTS;
  const nnc_status status = drive(model, use, weights, arena, pool, inputs, outputs);
  for (int i = 0; use == GROW && status != NNC_OK && i < model->output_count; i++) {
    free(outputs[i].data);
    outputs[i].data = NULL;
  }
  return status;
}

static inline nnc_status load(const compiled_model *model, const char *path, void **weights) {
  if (!path || !weights) return NNC_ERROR_BUFFER;
  *weights = NULL;
  FILE *file = fopen(path, "rbe");
  if (!file) return NNC_ERROR_SYSTEM;
  void *block = allocate(model->weight_bytes, model->is_lean);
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
    case NNC_ERROR_ARENA: return "these inputs need a larger arena: use run_in or run_growing";
    case NNC_ERROR_DATA: return "sizes depend on what the model computes: use run_growing";
    case NNC_ERROR_SYSTEM: return "a file could not be read, or memory ran out";
  }
  return "unknown status";
}

#endif
