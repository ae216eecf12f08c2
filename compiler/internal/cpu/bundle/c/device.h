// A model compiled by nnc for @target.
//
// Link with lib@name.a, or add the C files of this folder and of kernels/ to a project. They need no flags and no
// include path, and are also plain C for any other little-endian core.
#ifndef @NAME_NNC_H
#define @NAME_NNC_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

@ports
#define @NAME_ARENA_BYTES @arena_bytes
#define @NAME_STATE_BYTES @state_bytes
#define @NAME_ALIGNMENT @alignment // of the arena and the state
// The most that a run can take, as lib@name.a was compiled. Interrupts need their own on top.
#define @NAME_STACK_BYTES @stack_bytes

// Computes the outputs, which must not overlap anything else that it is given. The arena's contents do not matter
// before or after. The result is 0, or:
//   2  the arena or the state is null, or not aligned
//   5  the model computed, or was given, an index that is out of range
//   7  an integer is divided by zero, or a sequence length is out of range
@state_noteint @name_run(@parameters);

#ifdef __cplusplus
}
#endif

#endif
