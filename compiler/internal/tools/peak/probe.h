#include "nnc.h"

// Independent chains, enough to cover the latency of two multiply-add units, with registers left for the operands.
enum { CHAINS = 12 };

__attribute__((visibility("hidden"))) int64_t nnc_probe(int64_t reads, float *data, int64_t count) {
  vf sums[CHAINS];
  NNC_UNROLL for (int i = 0; i < CHAINS; i++) sums[i] = vsplat(data[i]);
  int64_t work = 0;
  if (reads) {
    for (; work + CHAINS * NNC_LANES <= count; work += CHAINS * NNC_LANES) {
      NNC_UNROLL for (int i = 0; i < CHAINS; i++) sums[i] += vload(data + work + i * NNC_LANES);
    }
    work *= sizeof(float);
  } else {
    vf factor = vsplat(data[CHAINS]), addend = vsplat(data[CHAINS + 1]);
    for (int64_t step = 0; step < count; step++) {
      NNC_UNROLL for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * factor + addend;
    }
    work = count * CHAINS * NNC_LANES * 2;
  }
  NNC_UNROLL for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];
  data[0] = vsum_lanes(sums[0]);
  return work;
}
