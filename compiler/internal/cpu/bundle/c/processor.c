// Tells whether this processor has the kernels' instructions. This file is built for any processor.
#if defined(__x86_64__) && (NEEDS_AVX2 || NEEDS_AVX512)
#include <cpuid.h>

// __builtin_cpu_supports would link 4 KB of code, and older compilers have no name for AVX-VNNI.
static int ask_processor(void) {
  enum { AVX_VNNI = 1 << 4, YMM_STATE = 0x06, ZMM_STATE = 0xe6 };
  const unsigned basic = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C;
  const unsigned extended =
      bit_AVX2 | bit_BMI2 | (NEEDS_AVX512 ? bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL : 0);
  const unsigned state = NEEDS_AVX512 ? ZMM_STATE : YMM_STATE;
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic) != basic) return 0;
  __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0)); // the registers that the system saves
  if ((a & state) != state) return 0;
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || (b & extended) != extended) return 0;
  if (!NEEDS_DOT_PRODUCTS) return 1;
  if (NEEDS_AVX512) return (c & bit_AVX512VNNI) != 0;
  return a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & AVX_VNNI);
}

// Asking is slow in a virtual machine, so it is done once.
static int runs_here(void) {
  static _Atomic int answer = -1;
  if (answer < 0) answer = ask_processor();
  return answer;
}
#elif defined(__aarch64__) && NEEDS_DOT_PRODUCTS
#include <sys/auxv.h>
static int runs_here(void) { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#else
static int runs_here(void) { return 1; }
#endif
