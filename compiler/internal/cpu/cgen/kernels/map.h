// Evaluates an elementwise expression on vectors. The prelude defines:
//
//   expression(x1, x2, ...)
//   MAP_INPUTS(X)   X(operand, type, access, tile access) for each input. The accesses are those of elements.h;
//                   a tile access of "lines" reads each line by itself, and one of "once" does so ahead of the loop.
//   MAP_OUTPUT(X)   likewise
//   MAP_TILE        how many lines are computed together, so that operands can be transposed in registers
//   MAP_TILE_LOOP   whether to unroll the expression over them
#include "access.h"
#include "patches.h"

typedef patch_params map_params;

// Lists expand with a comma before each entry.
#define MAP_CALL(...) MAP_CALL_REST(__VA_ARGS__)
#define MAP_CALL_REST(nothing, ...) expression(__VA_ARGS__)

#define MAP_READ(i, type, access, line, column, count) \
  read_##access##_##type(PATCH_ELEMENT(const type, i, line, column), p->along[i], count)

// Reading what does not change along a line just once lets the compiler hoist all that follows from it.
#define MAP_IS_once 1
#define MAP_IS_lines 0
#define MAP_IS_transposed 0
#define MAP_IS_interleaved 0
#define MAP_READ_AHEAD(i, type, access, tile) \
  const vf ahead##i = MAP_IS_##tile ? MAP_READ(i, type, repeated, line, 0, 1) : (vf){0};
#define MAP_ARGUMENT(i, type, access, tile) , MAP_IS_##tile ? ahead##i : MAP_READ(i, type, access, line, column, count)
#define MAP_WRITE(i, type, access, tile) \
  write_##access##_##type(PATCH_ELEMENT(type, 0, line, column), p->along[0], \
                          MAP_CALL(0 MAP_INPUTS(MAP_ARGUMENT)), count)

NNC_INLINE void map_lines(const map_params *p, void *const *args, const patch *here) {
  NNC_ROLLED for (int64_t line = 0; line < here->lines; line++) {
    MAP_INPUTS(MAP_READ_AHEAD)
#if MAP_TILE == 1
    NNC_COVER(column, count, here->length, MAP_OUTPUT(MAP_WRITE));
#else
    NNC_ROLLED for (int64_t column = 0; column < here->length; column += NNC_LANES) {
      const int64_t count = imin(here->length - column, NNC_LANES);
      MAP_OUTPUT(MAP_WRITE);
    }
#endif
  }
}

#define MAP_EACH_LINE(k) NNC_UNROLL for (int k = 0; k < MAP_TILE; k++)

#define MAP_READ_TILE(i, type, access, tile) \
  vf x##i[MAP_TILE];                         \
  MAP_READ_##tile(i, type, access);
#define MAP_READ_lines(i, type, access) \
  MAP_EACH_LINE(k) x##i[k] = MAP_READ(i, type, access, line + k, column, NNC_LANES)
#define MAP_READ_once MAP_READ_lines
#define MAP_READ_transposed(i, type, access) \
  read_transposed_##type(x##i, MAP_TILE, PATCH_ELEMENT(const type, i, line, column), p->along[i])
#define MAP_READ_interleaved(i, type, access) \
  read_interleaved_##type(x##i, MAP_TILE, PATCH_ELEMENT(const type, i, line, column), 0)
#define MAP_TILE_ARGUMENT(i, type, access, tile) , x##i[k]

#define MAP_WRITE_TILE(i, type, access, tile) MAP_WRITE_##tile(type, access)
#define MAP_WRITE_lines(type, access) \
  MAP_EACH_LINE(k) write_##access##_##type(PATCH_ELEMENT(type, 0, line + k, column), p->along[0], y[k], NNC_LANES)
#define MAP_WRITE_transposed(type, access) \
  write_transposed_##type(y, MAP_TILE, PATCH_ELEMENT(type, 0, line, column), p->along[0])
#define MAP_WRITE_interleaved(type, access) \
  write_interleaved_##type(y, MAP_TILE, PATCH_ELEMENT(type, 0, line, column), 0)

// Every tile is whole: the last in each direction steps back, and computes some elements again.
NNC_INLINE void map_tiles(const map_params *p, void *const *args, const patch *here) {
  NNC_ROLLED for (int64_t next_line = 0; next_line < here->lines; next_line += MAP_TILE) {
    const int64_t line = imin(next_line, here->lines - MAP_TILE);
    NNC_ROLLED for (int64_t next_column = 0; next_column < here->length; next_column += NNC_LANES) {
      const int64_t column = imin(next_column, here->length - NNC_LANES);
      MAP_INPUTS(MAP_READ_TILE)
      vf y[MAP_TILE];
      MAP_TILE_LOOP for (int k = 0; k < MAP_TILE; k++) y[k] = MAP_CALL(0 MAP_INPUTS(MAP_TILE_ARGUMENT));
      MAP_OUTPUT(MAP_WRITE_TILE);
    }
  }
}

NNC_INLINE int map_tasks(const map_params *p, void *const *pointers, int64_t begin, int64_t end,
                         NNC_UNUSED void *scratch) {
  NNC_COPY_POINTERS(args, pointers);
  cursor c = nest_seek(&p->patches, begin);
  NNC_ROLLED for (int64_t task = begin; task < end; task++, nest_advance(&p->patches, &c)) {
    const patch here = patch_at(p, &c);
    if (MAP_TILE > 1 && p->lines >= MAP_TILE && p->length >= NNC_LANES) {
      map_tiles(p, args, &here);
    } else {
      map_lines(p, args, &here);
    }
  }
  return NNC_KERNEL_OK;
}
