// move.h for a microcontroller, which may not be able to load a word from any address.
typedef struct {
  nnc_int bytes;
} device_move_params;

NNC_INLINE int device_move_tasks(const device_move_params *p, void *const *args, nnc_int begin, nnc_int end,
                                 void *scratch) {
  (void)begin, (void)end, (void)scratch;
  typedef struct __attribute__((may_alias)) { int32_t words[4]; } block;
  char *to = args[0], *const last = to + p->bytes;
  const char *from = args[1];
  if ((((uintptr_t)to | (uintptr_t)from) & 3) == 0) {
    NNC_ROLLED for (char *const whole = to + (p->bytes & -16); to != whole; to += 16, from += 16) {
      const block moved = *(const block *)from;
      *(block *)to = moved;
    }
  }
  NNC_ROLLED while (to != last) *to++ = *from++;
  return NNC_KERNEL_OK;
}
