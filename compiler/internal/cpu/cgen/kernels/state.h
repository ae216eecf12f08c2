// Copies a tensor out of the model's state, or into it. After a call's operands, the runtime passes the number of the
// run, and then the word that counts runs, which the state follows.
typedef struct {
  nnc_int remembers, offset, bytes;
} state_params;

NNC_INLINE int state_tasks(const state_params *p, void *const *args, nnc_int begin, nnc_int end, void *scratch) {
  (void)begin, (void)end, (void)scratch;
  char *part = (char *)args[p->remembers ? 4 : 2] + sizeof(uint64_t) + p->offset;
  if (p->remembers) {
    __builtin_memcpy(part, args[1], p->bytes);
    *(uint8_t *)args[0] = 1;
  } else {
    __builtin_memcpy(args[0], part, p->bytes);
  }
  return NNC_KERNEL_OK;
}
