// Chooses the plans of a run, and fills in their sizes. All state is in the run and its arena.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "nnc_plans.h"

#include <string.h>

#include "nnc_machine.h"

static inline const nnc_terms *terms_of(const nnc_plan *plan) { return (const nnc_terms *)plan->terms; }

static inline const void *first(const nnc_terms *terms, nnc_list list) { return (const int64_t *)terms + list.start; }

static const char *find(const nnc_run *run, int64_t place, int64_t offset) {
  const char *base = place == NNC_IN_ARENA ? run->arena : run->tensors[place];
  return base ? base + offset : NULL;
}

static int64_t divide_down(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

// It fails if a value overflows, or lies in an input that has no data.
static _Bool evaluate(const nnc_run *run, const nnc_terms *terms, int64_t *values, int64_t begin, int64_t end) {
  const nnc_step *steps = first(terms, terms->steps);
  for (int64_t i = begin; i < end; i++) {
    const nnc_step s = steps[i];
    if (s.op == NNC_CONSTANT || s.op == NNC_EXTENT) {
      values[i] = s.op == NNC_CONSTANT ? s.a : run->input_types[s.a];
      continue;
    }
    if (s.op == NNC_LOAD) {
      const char *stored = find(run, s.a, values[s.b]);
      if (!stored) return 0;
      memcpy(&values[i], stored, sizeof *values);
      continue;
    }
    const int64_t a = values[s.a], b = values[s.b];
    if (s.op == NNC_ADD) {
      if (__builtin_add_overflow(a, b, &values[i])) return 0;
    } else if (s.op == NNC_MUL) {
      if (__builtin_mul_overflow(a, b, &values[i])) return 0;
    } else if (s.op == NNC_DIV) {
      if (a == INT64_MIN) return 0;
      values[i] = b == 0 ? 0 : divide_down(a, b);
    } else {
      values[i] = (a < b) == (s.op == NNC_MIN) ? a : b;
    }
  }
  return 1;
}

// Each rank is compared before its extents, so this never reads past the run's types.
static _Bool has_signature(const nnc_run *run, const nnc_terms *terms) {
  const int64_t *wanted = first(terms, terms->signature), *given = run->input_types;
  for (int64_t i = 0; i < terms->signature.count; i++)
    if (given[i] != (wanted[i] < 0 ? given[~wanted[i]] : wanted[i])) return 0;
  return 1;
}

static _Bool passes_guards(const nnc_run *run, const nnc_terms *terms, const int64_t *values) {
  const nnc_guard *guards = first(terms, terms->guards);
  for (const nnc_guard *g = guards; g < guards + terms->guards.count; g++) {
    const int64_t value = values[g->step];
    if (g->test == NNC_IS_NOT_NEGATIVE ? value < 0 : (value == 0) != (g->test == NNC_IS_ZERO)) return 0;
  }
  const nnc_pin *pins = first(terms, terms->pins);
  const int64_t *pinned = first(terms, terms->pinned_words);
  for (const nnc_pin *p = pins; p < pins + terms->pins.count; p++) {
    const char *held = find(run, p->region.place, values[p->region.offset_step]);
    if (!held || memcmp(held, pinned + p->word, p->region.bytes) != 0) return 0;
  }
  return 1;
}

static void fill(int64_t *words, const nnc_terms *terms, nnc_list list, const int64_t *values) {
  const nnc_hole *holes = first(terms, list);
  for (int64_t i = 0; i < list.count; i++) words[holes[i].word] = values[holes[i].step];
}

// Reports whether the caller has outputs of the right types, and tells it those types if not.
static _Bool settle_outputs(nnc_run *run, const nnc_terms *terms, const int64_t *values) {
  int64_t types[terms->output_types.count + 1];
  const size_t bytes = terms->output_types.count * sizeof *types;
  memcpy(types, first(terms, terms->output_types), bytes);
  fill(types, terms, terms->output_holes, values);
  run->output_words = terms->output_types.count;
  if (run->has_outputs && memcmp(types, run->output_types, bytes) == 0) return 1;
  memcpy(run->output_types, types, bytes);
  return run->has_outputs = 0;
}

static uint64_t key_of_shapes(const nnc_run *run, const nnc_terms *terms) {
  uint64_t key = 0;
  for (int64_t i = 0; i < terms->signature.count; i++) key = (key + run->input_types[i]) * UINT64_C(0x9e3779b97f4a7c15);
  return key | 1;
}

static int execute(nnc_run *run, const nnc_plan *plan, const int64_t *values) {
  const nnc_terms *terms = terms_of(plan);
  char *slots[1 + terms->tensor_count + terms->segment_count], **slot = slots;
  *slot++ = run->arena + values[terms->kept_bytes];
  for (int64_t i = 0; i < terms->tensor_count; i++) *slot++ = run->tensors[i];
  for (int64_t i = 0; i < terms->segment_count; i++) *slot++ = (char *)((uintptr_t)run->weights + plan->segments[i]);

  nnc_frame *frame = &run->frame;
  frame->slots = slots;
  const _Bool resumes = frame->paused_at != NULL;
  if (!resumes) {
    frame->kernels = plan->kernels;
    frame->table = plan->table;
  }
  if (!resumes && terms->table_holes.count > 0) {
    int64_t *table = memcpy(run->arena + values[terms->table_offset], plan->table, terms->table_words * sizeof *table);
    fill(table, terms, terms->table_holes, values);
    frame->table = table;
  }
  const int64_t begun = run->spent.key ? now() : 0;
  const int status = resumes ? run->runtime->resume(frame) : run->runtime->execute(frame);
  if (run->spent.key) run->spent.nanoseconds += now() - begun;
  if (status != NNC_RUN_PAUSED) frame->paused_at = NULL;
  return status;
}

static int try_plan(nnc_run *run, const nnc_plan *plan) {
  const nnc_terms *terms = terms_of(plan);
  int64_t values[terms->steps.count];
  if (!evaluate(run, terms, values, 0, terms->guard_steps) || !passes_guards(run, terms, values) ||
      !evaluate(run, terms, values, terms->guard_steps, terms->steps.count))
    return NNC_RUN_NO_PLAN;
  run->chosen = plan;
  if (!run->done && run->heat && terms->is_open) run->spent.key = key_of_shapes(run, terms);
  if (!plan->table) return NNC_RUN_OK;
  run->wanted_bytes = values[terms->arena_bytes];
  const _Bool lacks_outputs = terms->output_types.count > 0 && !settle_outputs(run, terms, values);
  if (lacks_outputs || run->arena_bytes < run->wanted_bytes) return NNC_RUN_NEEDS_MEMORY;
  const int status = execute(run, plan, values);
  if (status == NNC_RUN_OK) run->kept_bytes = values[terms->kept_bytes];
  return status;
}

static int run_stage(nnc_run *run) {
  const int64_t after = run->done ? terms_of(run->done)->number : 0;
  for (const nnc_plan *plan = run->plans; plan < run->plans + run->plan_count; plan++) {
    if (terms_of(plan)->after != after || !has_signature(run, terms_of(plan))) continue;
    const int status = try_plan(run, plan);
    if (status != NNC_RUN_NO_PLAN) return status;
  }
  return NNC_RUN_NO_PLAN;
}

static int add_heat(nnc_run *run) {
  nnc_heat *heat = &run->heat[(run->spent.key >> 32) % NNC_HEAT_ENTRIES];
  if (heat->key != run->spent.key) *heat = (nnc_heat){.key = run->spent.key};
  heat->nanoseconds += run->spent.nanoseconds;
  if (++heat->runs < NNC_HOT_RUNS || heat->nanoseconds < NNC_HOT_NANOSECONDS) return NNC_RUN_OK;
  heat->key = 0;
  return NNC_RUN_HOT;
}

static int proceed(nnc_run *run) {
  do {
    if (__atomic_load_n(&run->frame.cancelled, __ATOMIC_RELAXED)) return NNC_RUN_CANCELLED;
    const int status = run_stage(run);
    if (status != NNC_RUN_OK) return status;
    run->done = run->chosen;
  } while (!terms_of(run->done)->is_last);
  return run->spent.key ? add_heat(run) : NNC_RUN_OK;
}

static int start(nnc_run *run) {
  run->done = run->chosen = NULL;
  run->frame.paused_at = NULL;
  run->kept_bytes = run->output_words = 0;
  run->spent = (nnc_heat){0};
  return proceed(run);
}

static int64_t copy_needs(const nnc_run *run, char *to) {
  if (!run->done) return 0;
  const nnc_terms *terms = terms_of(run->done);
  int64_t values[terms->steps.count], bytes = 0;
  if (!evaluate(run, terms, values, 0, terms->steps.count)) return 0;
  const nnc_region *needs = first(terms, terms->needs);
  for (const nnc_region *need = needs; need < needs + terms->needs.count; bytes += need++->bytes) {
    const char *held = find(run, need->place, values[need->offset_step]);
    if (to && held) memcpy(to + bytes, held, need->bytes);
  }
  return bytes;
}

NNC_HIDDEN const nnc_chooser nnc_plans = {start, proceed, copy_needs};
