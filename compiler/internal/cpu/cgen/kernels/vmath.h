// Elementary functions on vectors. All keep NaN, are right at the infinities, and give zero in place of a subnormal
// result where that would be slow. The coefficients are weighted minimax fits; vmath_test.go holds the error bounds.
#ifndef NNC_VMATH_H
#define NNC_VMATH_H

// c[0] + c[1] x + c[2] x^2 + ..., for an array c.
#define NNC_POLYNOMIAL(x, c) vhorner(x, c, sizeof(c) / sizeof(float))

NNC_INLINE vf vhorner(vf x, const float *c, int count) {
  vf sum = vsplat(c[count - 1]);
  NNC_UNROLL for (int i = count - 2; i >= 0; i--) sum = sum * x + c[i];
  return sum;
}

// Adding this to a float rounds it to an integer n, and leaves the exponent field of 2^n in the low bits.
#define NNC_ROUNDER (0x1.8p23f + 127)
NNC_INLINE vf vpower_of_two(vf rounded) { return (vf)((vu)rounded << 23); }

#define NNC_LOG2_E 1.44269504f
#define NNC_LN_2 0.693147181f
// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
#define NNC_LN_2_HIGH 0.693359375f
#define NNC_LN_2_LOW -2.12194440e-4f

// exp(x) for x up to 89. It is 0 below -87.
NNC_INLINE vf vexp_bounded(vf x) {
  // exp(x) = 2^(n-1) * 2 exp(r). Using n-1 keeps the power finite at n = 128, and makes it 0 at n = -126.
  static const float twice_exp[] =
      {2, 2 * 0.999999702f, 2 * 0.499991506f, 2 * 0.166676357f, 2 * 0.0418979749f, 2 * 0.00829033367f};
  x = vat_least(x, -87.5f);
  const vf rounded = x * NNC_LOG2_E + (NNC_ROUNDER - 1), n = rounded - (NNC_ROUNDER - 1);
  const vf r = x - n * NNC_LN_2_HIGH - n * NNC_LN_2_LOW;
  return NNC_POLYNOMIAL(r, twice_exp) * vpower_of_two(rounded);
}

NNC_INLINE vf vexp(vf x) { return vexp_bounded(vat_most(x, 89)); }

// exp(x) - 1 for x from -20 to 20. It is accurate near 0, but drifts by an ulp for every 10 in x.
NNC_INLINE vf vexpm1_bounded(vf x) {
  static const float quotient[] = {1, 0.49999997f, 0.166665435f, 0.0416672006f, 0.00836652052f, 0.00138825376f};
  const vf rounded = x * NNC_LOG2_E + NNC_ROUNDER, r = x - (rounded - NNC_ROUNDER) * NNC_LN_2;
  const vf power = vpower_of_two(rounded);
  return power * (r * NNC_POLYNOMIAL(r, quotient)) + (power - 1);
}

NNC_INLINE vf vlog(vf x) {
  static const float rest[] = {-0.499999911f, 0.333339512f, -0.250017554f, 0.199620649f,
                               -0.165704831f, 0.149180323f, -0.143077523f, 0.0873496607f};
  const uint32_t root_of_half = 0x3f3504f3;
  const vi subnormal = x < 0x1p-126f;
  // x = 2^n (1 + f), with 1 + f between the roots of 1/2 and of 2.
  const vu bits = (vu)vselect(subnormal, x * 0x1p23f, x) - root_of_half;
  const vf n = __builtin_convertvector(((vi)bits >> 23) - (subnormal & 23), vf);
  const vf f = (vf)((bits & 0x7fffff) + root_of_half) - 1;
  const vf result = n * NNC_LN_2 + (f * f * NNC_POLYNOMIAL(f, rest) + f);
  const vf special = vselect(x == 0, vsplat(-__builtin_inff()), (vf)((vi)x | (x < 0)));
  return vselect((x > 0) & (x < __builtin_inff()), result, special);
}

NNC_INLINE vf vlog1p(vf x) {
  const vf sum = x + 1, lost = (x - (sum - 1)) / sum;
  return vlog(sum) + vselect(lost == lost, lost, (vf){0});
}

// sin(x + quarters * pi/2), for quarters of 0 or 1.
NNC_INLINE vf vsin_shifted(vf x, int quarters) {
  static const float sine[] = {-0.166666538f, 0.00833215099f, -0.000195139466f};
  static const float cosine[] = {1, -0.499998838f, 0.0416556858f, -0.00135906204f};
  // Past this, the products below are not exact. It is rare enough to leave to libm.
  if (__builtin_expect(!(vmax_lanes(vabs(x)) <= 8192), 0)) {
    NNC_ROLLED for (int i = 0; i < NNC_LANES; i++) x[i] = quarters ? __builtin_cosf(x[i]) : __builtin_sinf(x[i]);
    return x;
  }
  const vf rounded = x * 0.636619772f + 0x1.8p23f, n = rounded - 0x1.8p23f;
  const vf r = x - n * 1.5703125f - n * 0.000483989716f - n * -1.6292068e-07f, square = r * r;
  const vu quadrant = (vu)rounded + (uint32_t)quarters;
  const vf magnitude =
      vselect((quadrant & 1) != 0, NNC_POLYNOMIAL(square, cosine), r + r * square * NNC_POLYNOMIAL(square, sine));
  return (vf)((vu)magnitude ^ (quadrant & 2) << 30);
}

NNC_INLINE vf vsigmoid(vf x) {
  // exp(-x) = 2^n * 2^r, and 2^r is a ratio of quadratics whose division merges with the sigmoid's own.
  x = vat_most(vat_least(x, -87), 20);
  const vf rounded = x * -NNC_LOG2_E + NNC_ROUNDER, r = x * -NNC_LOG2_E + (NNC_ROUNDER - rounded);
  const vf even = r * r + 25.0389977f, above = even + r * 8.67780113f, below = even - r * 8.67780113f;
  // The divisor overflows, which gives 0, before the quotient turns subnormal.
  return below / (vpower_of_two(rounded) * above + below);
}

NNC_INLINE vf vtanh(vf x) {
  const vf a = vat_most(vabs(x), 10), grown = vexpm1_bounded(a + a);
  return vwith_sign(grown / (grown + 2), x);
}

NNC_INLINE vf verf(vf x) {
  static const float log_erfc_over_a[] = {-1.12837923f,     -0.636616409f,   -0.102814883f,   0.01932301f,
                                          -0.000207468693f, -0.00125052291f, 0.000380580779f, -4.06521867e-05f};
  const vf a = vat_most(vabs(x), 4);
  return vwith_sign(vabs(vexpm1_bounded(a * NNC_POLYNOMIAL(a, log_erfc_over_a))), x);
}

// gelu(x) = max(x, 0) - |x| Q(|x|), where Q is the tail of the normal distribution.
// The eighth root of Q is smooth enough for a polynomial, so neither an exponential nor a division is needed.
NNC_INLINE vf vgelu(vf x) {
  static const float root[] = {0.917004049f, -0.0914587975f, -0.0319201611f, -0.00068961503f, 0.00152343698f,
                            2.34303589e-05f, -5.69671101e-05f, 6.98831718e-06f, -2.68299175e-07f};
  const vf a = vat_most(vabs(x), 8.5f);
  vf power = NNC_POLYNOMIAL(a, root);
  power *= power;
  power *= power;
  return vat_least(x, 0) - a * power * power;
}

#endif
