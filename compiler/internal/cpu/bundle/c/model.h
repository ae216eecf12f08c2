// A model compiled by nnc. Link with lib@name.so, or with lib@name.a -lm -pthread.
//
@summary
#ifndef @NAME_NNC_H
#define @NAME_NNC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef NNC_TYPES_1
#define NNC_TYPES_1

// The numbers are ONNX's.
typedef enum {
  NNC_FLOAT32 = 1,
  NNC_UINT8 = 2,
  NNC_INT8 = 3,
  NNC_UINT16 = 4,
  NNC_INT16 = 5,
  NNC_INT32 = 6,
  NNC_INT64 = 7,
  NNC_BOOL = 9,
  NNC_FLOAT16 = 10,
  NNC_FLOAT64 = 11,
  NNC_UINT32 = 12,
  NNC_UINT64 = 13,
  NNC_BFLOAT16 = 16
} nnc_dtype;

// A dense row-major array, aligned to its element size.
typedef struct {
  nnc_dtype dtype;
  int rank;
  const int64_t *dims;
  void *data;
  size_t bytes; // available at data
} nnc_tensor;

typedef enum {
  NNC_OK = 0,
  NNC_ERROR_SHAPE = 1,     // no plan was compiled for these inputs
  NNC_ERROR_BUFFER = 2,    // a pointer is null or not aligned, or a tensor has too few bytes
  NNC_ERROR_WEIGHTS = 3,   // the weights are damaged or cut short, or belong to another library
  NNC_ERROR_PROCESSOR = 4, // it lacks instructions that the kernels use
  NNC_ERROR_INDEX = 5,     // the model computed, or was given, an index that is out of range
  NNC_ERROR_SYSTEM = 6,    // see errno
  NNC_ERROR_VALUE = 7,     // an integer is divided by zero, or a sequence length is out of range
  NNC_ERROR_ARENA = 8,     // it is too small for these inputs
  NNC_ERROR_DATA = 9       // sizes depend on what the model computes, so only a run can tell them
} nnc_status;

#endif

// The headers of folders of format 1 have the types above, and lack this one.
#ifndef NNC_TYPES_2
#define NNC_TYPES_2

// Memory that grows as runs need. It starts as {0}, and the caller releases data with free.
typedef struct {
  void *data;
  size_t bytes;
} nnc_arena;

#endif

#define @NAME_INPUTS @inputs
#define @NAME_OUTPUTS @outputs
#define @NAME_WEIGHT_BYTES @weight_bytes
// It is enough for every shape if all are bounded. An unbounded dimension counts as 128, or as 1 in a first axis.
#define @NAME_ARENA_BYTES @arena_bytes
#define @NAME_ALIGNMENT 64 // of the weights and the arena

typedef struct @name_pool @name_pool;

// Sets each output's dtype, rank, dims and bytes for these inputs. It leaves the outputs' data alone.
// Dims that vary between runs last through this thread's next seven calls, so copy any that must last longer.
nnc_status @name_describe_outputs(const nnc_tensor *inputs, nnc_tensor *outputs);

// Gives the size of the arena that these inputs need.
nnc_status @name_arena_bytes(const nnc_tensor *inputs, size_t *bytes);

// Computes the outputs into their data, and sets their dtype, rank and dims, even if they are too small.
// It allocates nothing. No output may overlap an input. The weights are the contents of @name.weights, the arena has
// @NAME_ARENA_BYTES, and the pool may be null.
// Runs in several threads may share weights and a pool, but each needs its own arena.
nnc_status @name_run(const void *weights, void *arena, @name_pool *pool, const nnc_tensor *inputs,
                     nnc_tensor *outputs);

// The same, in an arena of any size.
nnc_status @name_run_in(const void *weights, void *arena, size_t arena_bytes, @name_pool *pool,
                        const nnc_tensor *inputs, nnc_tensor *outputs);

// The same, but it enlarges the arena if need be, and sets each output's data to new memory, which the caller releases
// with free. So it serves every shape, and sizes that depend on data.
nnc_status @name_run_growing(const void *weights, nnc_arena *arena, @name_pool *pool, const nnc_tensor *inputs,
                             nnc_tensor *outputs);

// Reads @name.weights into memory that the caller releases with free, and checks them.
nnc_status @name_load_weights(const char *path, void **weights);

// Looks for damage in @NAME_WEIGHT_BYTES of weights that the caller has loaded itself. A run reads only their ID.
nnc_status @name_check_weights(const void *weights);

// Forgets what earlier runs have left, if the model keeps state. The library holds that, so its runs must not overlap.
void @name_reset_state(void);

// Returns an arena of @NAME_ARENA_BYTES that the caller releases with free, or null.
void *@name_create_arena(void);

// Starts threads - 1 workers; 0 asks for all cores, or as many as a container's CPU quota allows.
// The result is null if the caller would be the only thread.
@name_pool *@name_create_pool(int threads);
void @name_destroy_pool(@name_pool *pool);

const char *@name_status_text(nnc_status status);

#ifdef __cplusplus
}
#endif

#endif
