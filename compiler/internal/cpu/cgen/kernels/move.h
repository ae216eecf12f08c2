// Copies the rows that one band leaves for the next. Where the two ranges overlap, the rows move down, so it is enough
// to read each piece before writing it.
typedef struct {
  int64_t bytes;
} move_params;

enum { MOVED_TOGETHER = 2 * sizeof(vf) };

NNC_INLINE int move_tasks(const move_params *p, void *const *args, int64_t begin, int64_t end, void *scratch) {
  (void)begin, (void)end, (void)scratch;
  char *to = args[0], rest[MOVED_TOGETHER];
  const char *from = args[1];
  int64_t left = p->bytes;
  NNC_ROLLED for (; left >= MOVED_TOGETHER; left -= MOVED_TOGETHER, from += MOVED_TOGETHER, to += MOVED_TOGETHER) {
    vf first, second;
    __builtin_memcpy(&first, from, sizeof first);
    __builtin_memcpy(&second, from + sizeof first, sizeof second);
    __asm__("" ::: "memory"); // or the loop could become a call of memmove, which a bare bundle may lack
    __builtin_memcpy(to, &first, sizeof first);
    __builtin_memcpy(to + sizeof first, &second, sizeof second);
  }
  if (left > 0) {
    __builtin_memcpy(rest, from, left);
    __builtin_memcpy(to, rest, left);
  }
  return NNC_KERNEL_OK;
}
