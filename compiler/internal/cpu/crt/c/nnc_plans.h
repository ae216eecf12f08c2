// The interface of the part of nnc's runtime that chooses plans, and works out their sizes.
// Go and Python mirror nnc_plan and nnc_run, and saved folders fix all that is here.
//
// A run goes through one plan for each stage of the model: each time, the first in the list that may follow the last
// one and whose terms the run meets. The arena begins with the outputs of the stages so far. The present stage's own
// buffers come next, and then a copy of its table with the holes filled.
#ifndef NNC_PLANS_H
#define NNC_PLANS_H

#include "nnc_runtime.h"

// A list within a plan's terms: the word at which it starts, and how many records it has.
typedef struct {
  int64_t start, count;
} nnc_list;

// The start of a plan's terms, which are int64_t words. All sizes are steps' values.
typedef struct {
  int64_t number, after; // the first stage comes after 0
  int64_t is_last;
  int64_t is_open; // it serves inputs of more than one shape
  int64_t tensor_count, segment_count, table_words;
  int64_t guard_steps;                           // the first steps, which are all that guards and pins need
  int64_t kept_bytes, table_offset, arena_bytes; // steps
  // The inputs' types, as words. One that is negative must equal the word whose index is its complement.
  nnc_list signature;
  nnc_list steps, guards, pins, pinned_words;
  nnc_list table_holes, output_types, output_holes;
  nnc_list needs; // the regions whose contents have decided the plans so far, and the one that decides the next
} nnc_terms;

// NNC_EXTENT is word a of the inputs' types, and NNC_LOAD the int64_t in place a at the offset that step b gives.
// Any other step but a constant takes the values of steps a and b.
enum { NNC_CONSTANT, NNC_EXTENT, NNC_ADD, NNC_MUL, NNC_DIV, NNC_MIN, NNC_MAX, NNC_LOAD };

typedef struct {
  int64_t op, a, b;
} nnc_step;

enum { NNC_IS_ZERO, NNC_IS_NOT_ZERO, NNC_IS_NOT_NEGATIVE };

typedef struct {
  int64_t test, step;
} nnc_guard;

// A place is the index of an input, or this.
enum { NNC_IN_ARENA = -1 };

typedef struct {
  int64_t place, offset_step, bytes;
} nnc_region;

// A region must hold the bytes that start at one of the pinned words.
typedef struct {
  nnc_region region;
  int64_t word;
} nnc_pin;

typedef struct {
  int64_t word, step;
} nnc_hole;

struct nnc_plan {
  const int64_t *terms;
  const int64_t *table; // null if the stage only needs an input's contents
  nnc_kernel *const *kernels;
  const int64_t *segments; // their offsets from the run's weights
};

// How much one set of input shapes has run on open plans. Shapes that fall on the same entry displace each other.
typedef struct {
  uint64_t key;
  int64_t runs, nanoseconds;
} nnc_heat;

enum { NNC_HEAT_ENTRIES = 64, NNC_HOT_RUNS = 16, NNC_HOT_NANOSECONDS = 500000000 };

// Types are words: for each tensor in turn, its element type, its rank and its extents.
typedef struct {
  nnc_frame frame; // the caller sets all but the table, the kernels and the slots

  // The caller sets these, and may change them whenever a run asks for something.
  const nnc_functions *runtime;
  const nnc_plan *plans;
  int64_t plan_count;
  const char *weights;
  const int64_t *input_types;
  char *const *tensors; // the inputs' data and then the outputs'. An input's may be null in a run that only measures.
  char *arena;
  int64_t arena_bytes;   // -1 stops a run before it computes anything
  int64_t *output_types; // with room for the highest rank
  int64_t has_outputs;   // the tensors have outputs of these types
  nnc_heat *heat;        // may be null

  const nnc_plan *done, *chosen; // the last stage that has run, and the present one
  int64_t wanted_bytes;
  int64_t kept_bytes;   // what a new arena must take over from the old one
  int64_t output_words; // 0 until the last stage is chosen
  nnc_heat spent;       // by this run
} nnc_run;

// After the first three of these a run can proceed.
enum {
  // NNC_RUN_PAUSED is -1.
  NNC_RUN_NO_PLAN = -2,      // none follows the one that is done, which must stay in memory
  NNC_RUN_NEEDS_MEMORY = -3, // an arena of wanted_bytes, and outputs if output_words is set and has_outputs is not
  NNC_RUN_HOT = -4,          // it has ended well, and a plan for just these shapes might pay
};

struct nnc_chooser {
  int (*start)(nnc_run *);
  int (*proceed)(nnc_run *);
  // Writes the contents of the done plan's needs one after another, unless to is null, and returns their size.
  int64_t (*copy_needs)(const nnc_run *, char *to);
};

extern NNC_HIDDEN const nnc_functions nnc_runtime;
extern NNC_HIDDEN const nnc_chooser nnc_plans;

#endif
