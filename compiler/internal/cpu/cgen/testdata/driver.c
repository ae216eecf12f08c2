// Runs the calls that arrive on standard input, and prints the status and output buffer of each. See harness_test.go.
// Every buffer touches an inaccessible page, at its start or its end, so that a stray access stops the program.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef int kernel(const int64_t *params, void *const *args, int64_t begin, int64_t end, void *scratch);
extern kernel *const kernels[];

static void read_exactly(void *into, size_t bytes) {
  if (fread(into, 1, bytes, stdin) != bytes) abort();
}

static int64_t number(void) {
  int64_t value;
  read_exactly(&value, sizeof value);
  return value;
}

static char *guarded(size_t bytes, int at_start) {
  const size_t page = sysconf(_SC_PAGESIZE), usable = (bytes + page - 1) / page * page;
  char *all = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (all == MAP_FAILED || (usable > 0 && mprotect(all + page, usable, PROT_READ | PROT_WRITE) != 0)) abort();
  return all + page + (at_start ? 0 : usable - bytes);
}

int main(void) {
  for (int64_t call = 0, calls = number(); call < calls; call++) {
    fprintf(stderr, "call %d\n", (int)call);
    kernel *const run = kernels[number()];
    const int64_t param_count = number();
    int64_t *params = (int64_t *)guarded(8 * param_count, 0);
    read_exactly(params, 8 * param_count);
    void *scratch = guarded((number() + 63) / 64 * 64, 0);

    const int64_t arg_count = number();
    void **args = (void **)guarded(8 * arg_count, 0);
    char *output = NULL;
    int64_t output_bytes = 0;
    for (int64_t i = 0; i < arg_count; i++) {
      const int64_t bytes = number();
      char *buffer = guarded(bytes, call % 4 == 3);
      read_exactly(buffer, bytes);
      args[i] = buffer + number();
      if (i == 0) output = buffer, output_bytes = bytes;
    }

    int status = 0;
    for (int64_t ranges = number(); ranges > 0; ranges--) {
      const int64_t begin = number(), end = number();
      status |= run(params, args, begin, end, scratch);
    }
    putchar(status);
    fwrite(output, 1, output_bytes, stdout);
  }
  return 0;
}
