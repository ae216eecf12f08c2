// The plans and entry points of a model compiled by nnc. To build the library again from these sources:
//
//   cc @flags -shared -Iruntime -Ikernels @name.c runtime/*.c @kernel_sources-o lib@name.so -lm -pthread
//
// A plan is its terms, which nnc_plans.h describes, and a table of the records in nnc_runtime.h. A call reads
//
//   NNC_CALL, its number, kernel, tasks, threads, count of args, count of params, scratch stride, args..., params...
//
// and each arg is a slot and an offset in bytes. Slot 0 is the arena; the inputs, outputs and weights follow.
// A word that depends on the shapes is 0 here, and the terms have a hole for it.
#include "@name.h"

#define OPEN_OUTPUT_WORDS @open_output_words
#include "nnc_entry.h"

@kernels
@plans
@processor_check
static const compiled_model model = {
    .id = "@id",
    .input_count = @NAME_INPUTS,
    .output_count = @NAME_OUTPUTS,
    .output_words = @output_words,
    .weight_bytes = @NAME_WEIGHT_BYTES,
    .plans = plans,
    .plan_count = sizeof plans / sizeof *plans,
    .is_lean = @is_lean,
    .runs = @runs,
};

nnc_status @name_describe_outputs(const nnc_tensor *inputs, nnc_tensor *outputs) {
  return describe(&model, inputs, outputs);
}

nnc_status @name_arena_bytes(const nnc_tensor *inputs, size_t *bytes) { return measure_arena(&model, inputs, bytes); }

nnc_status @name_run(const void *weights, void *arena, @name_pool *pool, const nnc_tensor *inputs,
                     nnc_tensor *outputs) {
  return @name_run_in(weights, arena, @NAME_ARENA_BYTES, pool, inputs, outputs);
}

nnc_status @name_run_in(const void *weights, void *arena, size_t arena_bytes, @name_pool *pool,
                        const nnc_tensor *inputs, nnc_tensor *outputs) {
  if (!runs_here()) return NNC_ERROR_PROCESSOR;
  return run(&model, USE_GIVEN, weights, &(nnc_arena){arena, arena_bytes}, (nnc_pool *)pool, inputs, outputs);
}

nnc_status @name_run_growing(const void *weights, nnc_arena *arena, @name_pool *pool, const nnc_tensor *inputs,
                             nnc_tensor *outputs) {
  return runs_here() ? run(&model, GROW, weights, arena, (nnc_pool *)pool, inputs, outputs) : NNC_ERROR_PROCESSOR;
}

nnc_status @name_load_weights(const char *path, void **weights) {
  return runs_here() ? load(&model, path, weights) : NNC_ERROR_PROCESSOR;
}

nnc_status @name_check_weights(const void *weights) { return check(&model, weights); }

void @name_reset_state(void) {
  for (int word = 1; word < @lasting_words; word++) model.runs[word] = 0;
}

void *@name_create_arena(void) { return allocate(@NAME_ARENA_BYTES, model.is_lean); }

@name_pool *@name_create_pool(int threads) { return (@name_pool *)nnc_runtime.create_pool(threads); }

void @name_destroy_pool(@name_pool *pool) { nnc_runtime.destroy_pool((nnc_pool *)pool); }

const char *@name_status_text(nnc_status status) { return explain(status); }

// For nnc's own Go and Python loaders.
const nnc_exports @name_nnc_exports = {&nnc_runtime, kernels, tables, runs_here, &nnc_plans, plans};
