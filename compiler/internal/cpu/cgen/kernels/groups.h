// Walks operands whose axes are split into kept and reduced ones. A group is the elements at one kept index,
// and consists of runs along the innermost reduced axis. Groups stand in rows along the innermost kept axis,
// and a task is a few neighbours in a row.
#ifndef NNC_GROUPS_H
#define NNC_GROUPS_H

#include "nest.h"

typedef struct {
  nest rows;
  nnc_int row_groups, task_groups, batch_tasks;
  nnc_int between[NEST_OPERANDS]; // the step from one group to the next
  nest runs;
  nnc_int run_count, run_length;
  nnc_int within[NEST_OPERANDS]; // the step along a run
} group_params;

// The groups of up to batch_tasks tasks in one row, which are worked on together.
typedef struct {
  nnc_int groups;
  nnc_int at[NEST_OPERANDS];
  cursor row;
  nnc_int first, tasks_left;
} batch;

NNC_INLINE batch before_batches(const group_params *p, nnc_int begin, nnc_int end) {
  const nnc_int row_tasks = ceil_div(p->row_groups, p->task_groups);
  return (batch){.row = nest_seek(&p->rows, begin / row_tasks), .first = begin % row_tasks * p->task_groups,
                 .tasks_left = end - begin};
}

NNC_INLINE int next_batch(const group_params *p, batch *b) {
  if (b->tasks_left <= 0) return 0;
  b->first += b->groups;
  if (b->first == p->row_groups) {
    b->first = 0;
    nest_advance(&p->rows, &b->row);
  }
  b->groups = imin(imin(b->tasks_left, p->batch_tasks) * p->task_groups, p->row_groups - b->first);
  b->tasks_left -= p->batch_tasks == 1 ? 1 : ceil_div(b->groups, p->task_groups);
  NNC_EACH_OPERAND(i) b->at[i] = b->row.at[i] + b->first * p->between[i];
  return 1;
}

// These macros expect p, args and b in scope.
#define EACH_RUN(run)                            \
  cursor run = {{0}, {0}};                       \
  NNC_ROLLED for (nnc_int runs_left = p->run_count; runs_left > 0; runs_left--, nest_advance(&p->runs, &run))
#define GROUP_START(type, i, group) ((type *)args[i] + (b->at[i] + (group) * p->between[i]))
#define GROUP_ELEMENT(type, i, group, run, position) \
  (GROUP_START(type, i, group) + (run.at[i] + (position) * p->within[i]))

#endif
