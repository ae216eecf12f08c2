// Runs a model once on an emulated board. It reads the state and the inputs from the host's file "in", and writes a
// report, the state and the outputs to "out". Each buffer has exactly its stated size, with a guard after it.
@header
#include <stddef.h>

enum { GUARD = 32, PAINT = 0xA5, PAINTED_STACK = 16 << 10, CALLS = @calls };

static const size_t sizes[] = {@sizes}; // of the arena, the state, the inputs and the outputs
enum { BUFFERS = sizeof sizes / sizeof *sizes, FIRST_OUTPUT = 2 + @inputs };
static unsigned char *buffers[BUFFERS];

extern unsigned char free_memory[], stack_top[];

static struct {
  int32_t status, stack_bytes, overrun, last_call;
  uint64_t ticks, idle_ticks, call_ticks[CALLS + 1];
} report;

static int ask_host(int request, const void *block) {
  register int result __asm__("r0") = request;
  register const void *argument __asm__("r1") = block;
  __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(argument) : "memory");
  return result;
}

enum { OPEN = 1, CLOSE = 2, WRITE = 5, READ = 6, EXIT = 0x20, FOR_READING = 1, FOR_WRITING = 5 };

static void stop(int status) {
  enum { APPLICATION_EXIT = 0x20026 };
  for (;;) ask_host(EXIT, (const int[]){APPLICATION_EXIT, status});
}

static void on_fault(void) { stop(@fault_status); }

static void transfer(int request, int file, void *data, size_t bytes) {
  if (bytes > 0 && ask_host(request, (const uintptr_t[]){file, (uintptr_t)data, bytes}) != 0) stop(1);
}

// The fast counter wraps, and the one of 100 Hz tells how often. This takes the same time whatever they hold.
static __attribute__((noinline)) void read_clock(uint32_t clock[2]) {
  const volatile uint32_t *const counters = (const volatile uint32_t *)@counters;
  clock[0] = counters[0x18 / 4], clock[1] = counters[0x14 / 4];
}

static uint64_t ticks_between(const uint32_t start[2], const uint32_t end[2]) {
  const uint64_t roughly = (uint64_t)(end[1] - start[1]) * (@hertz / 100);
  return roughly + (int32_t)(end[0] - start[0] - (uint32_t)roughly);
}

static uint32_t call_start[2];

// A model that is built to be profiled calls this.
void nnc_after_call(int number) {
  uint32_t now[2];
  read_clock(now);
  report.call_ticks[number] += ticks_between(call_start, now) - report.idle_ticks;
  report.last_call = number;
  read_clock(call_start);
}

// Random operators without a seed ask for this. A real device must supply its own.
int getentropy(void *data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) ((unsigned char *)data)[i] = @entropy >> i % 8 * 8;
  return 0;
}

static __attribute__((noinline)) void run_model(void) {
  unsigned char *stack;
  __asm__ volatile("mov %0, sp" : "=r"(stack));
  for (volatile unsigned char *at = stack - PAINTED_STACK; at < stack; at++) *at = PAINT;
  uint32_t start[2], end[2];
  read_clock(start), read_clock(end);
  report.idle_ticks = ticks_between(start, end);
  read_clock(call_start);
  read_clock(start);
  const int status = @name_run(@arguments);
  read_clock(end);
  const volatile unsigned char *lowest = stack - PAINTED_STACK;
  while (lowest < stack && *lowest == PAINT) lowest++;
  report.status = status, report.stack_bytes = stack - lowest;
  report.ticks = ticks_between(start, end) - report.idle_ticks;
}

static __attribute__((noinline)) void serve(void) {
  unsigned char *next = free_memory;
  for (int i = 0; i < BUFFERS; i++) {
    buffers[i] = next + (-(uintptr_t)next & 15);
    next = buffers[i] + sizes[i] + GUARD;
    for (volatile unsigned char *at = buffers[i] + (i == 0 ? 0 : sizes[i]); at < next; at++) *at = PAINT;
  }
  int file = ask_host(OPEN, (const uintptr_t[]){(uintptr_t) "in", FOR_READING, 2});
  for (int i = 1; i < FIRST_OUTPUT; i++) transfer(READ, file, buffers[i], sizes[i]);
  run_model();
  for (int i = 0; i < BUFFERS; i++) {
    for (int at = 0; at < GUARD; at++) report.overrun |= buffers[i][sizes[i] + at] != PAINT;
  }
  file = ask_host(OPEN, (const uintptr_t[]){(uintptr_t) "out", FOR_WRITING, 3});
  transfer(WRITE, file, &report, sizeof report);
  transfer(WRITE, file, buffers[1], sizes[1]);
  for (int i = FIRST_OUTPUT; i < BUFFERS; i++) transfer(WRITE, file, buffers[i], sizes[i]);
  ask_host(CLOSE, &file);
}

// The emulator has loaded the data where it belongs, into memory of zeros.
void on_reset(void) {
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
  *(volatile uint32_t *)0xE000ED88 |= 0xf << 20; // CPACR: turn the floating-point unit on
  __asm__ volatile("dsb\n\tisb" : : : "memory");
#endif
#ifndef __ARM_FEATURE_UNALIGNED
  *(volatile uint32_t *)0xE000ED14 |= 1 << 3; // CCR: the board's core is newer, and must refuse what this one would
#endif
  serve();
  stop(0);
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {
    stack_top, on_reset, on_fault, on_fault, on_fault, on_fault, on_fault, on_fault,
};
