// Some kernels use VNNI, or the dot products of Armv8.2. This file is built for any processor, so it must be told which VNNI.
#if defined(__aarch64__)
#include <sys/auxv.h>
static int has_dot_products(void) { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#elif KERNELS_USE_AVX512
static int has_dot_products(void) { return __builtin_cpu_supports("avx512vnni"); }
#else
#include <cpuid.h>
// Older compilers have no name for AVX-VNNI. Asking is slow in a virtual machine, so it is done once.
static int has_dot_products(void) {
  static _Atomic int answer = -1;
  unsigned a, b, c, d;
  if (answer < 0) answer = __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a >> 4 & 1);
  return answer;
}
#endif

