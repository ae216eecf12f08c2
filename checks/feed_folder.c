// Runs the saved model MODEL on each feed from standard input, and writes its outputs. A tensor is its element type,
// its rank, its extents and its count of bytes, as int64_t, and then those bytes.
#include <stdio.h>
#include <stdlib.h>

#define JOINED(a, b) a##_##b
#define NAMED(model, name) JOINED(model, name)
#define CALL(name) NAMED(MODEL, name)

enum { MOST_RANK = 8 };

static void check(nnc_status status) {
  if (status == NNC_OK) return;
  fprintf(stderr, "%s\n", CALL(status_text)(status));
  exit(1);
}

static int read_tensor(nnc_tensor *t, int64_t *dims) {
  int64_t head[2], bytes;
  if (fread(head, sizeof head, 1, stdin) != 1) return 0;
  if (fread(dims, sizeof *dims, head[1], stdin) != (size_t)head[1] || fread(&bytes, sizeof bytes, 1, stdin) != 1)
    abort();
  *t = (nnc_tensor){(nnc_dtype)head[0], (int)head[1], dims, malloc(bytes + 1), (size_t)bytes};
  return fread(t->data, 1, t->bytes, stdin) == t->bytes;
}

static void write_tensor(const nnc_tensor *t) {
  fwrite((int64_t[]){t->dtype, t->rank}, sizeof(int64_t), 2, stdout);
  for (int axis = 0; axis < t->rank; axis++) fwrite(&t->dims[axis], sizeof(int64_t), 1, stdout);
  fwrite((int64_t[]){(int64_t)t->bytes}, sizeof(int64_t), 1, stdout);
  fwrite(t->data, 1, t->bytes, stdout);
}

// Every block has exactly the size that was asked for, and an arena that is any smaller must be refused.
static void run_measured(const void *weights, size_t bytes, const nnc_tensor *inputs, nnc_tensor *outputs) {
  void *arena;
  if (posix_memalign(&arena, 64, bytes) != 0) abort();
  check(CALL(describe_outputs)(inputs, outputs));
  for (int i = 0; i < OUTPUTS; i++) outputs[i].data = malloc(outputs[i].bytes + 1);
  if (bytes > 0 && CALL(run_in)(weights, arena, bytes - 1, NULL, inputs, outputs) != NNC_ERROR_ARENA) abort();
  check(CALL(run_in)(weights, arena, bytes, NULL, inputs, outputs));
  free(arena);
}

int main(int argc, char **argv) {
  void *weights;
  check(CALL(load_weights)(argv[argc - 1], &weights));
  CALL(pool) *pool = CALL(create_pool)(0);
  nnc_arena growing = {0};
  for (;;) {
    nnc_tensor inputs[INPUTS], outputs[OUTPUTS] = {0};
    int64_t dims[INPUTS][MOST_RANK];
    for (int i = 0; i < INPUTS; i++)
      if (!read_tensor(&inputs[i], dims[i])) return i > 0;
    size_t bytes;
    const nnc_status measured = CALL(arena_bytes)(inputs, &bytes);
    if (measured == NNC_ERROR_DATA) {
      check(CALL(run_growing)(weights, &growing, pool, inputs, outputs));
    } else {
      check(measured);
      run_measured(weights, bytes, inputs, outputs);
    }
    for (int i = 0; i < OUTPUTS; i++) write_tensor(&outputs[i]), free(outputs[i].data);
    for (int i = 0; i < INPUTS; i++) free(inputs[i].data);
  }
}
