/* The kernels. Every element is held as a double, and is narrowed to its tensor's type after each step.
   A kernel computes n elements, which may be only the leading rows of its result. */

typedef struct {
    const double *at;
    int size;
} nnc_view;

static inline nnc_view nnc_of(const double *at, int size) {
    nnc_view view = {at, size};
    return view;
}

static inline double nnc_max(double x, double y) { return x > y || x != x ? x : y; }
static inline double nnc_min(double x, double y) { return x < y || x != x ? x : y; }
static inline int nnc_fits_int64(double x) { return x > -9223372036854775808.0 && x < 9223372036854775808.0; }
static inline int64_t nnc_to_int64(double x) { return nnc_fits_int64(x) ? (int64_t)x : -1; }

/* Without volatile, gcc 12 drops the rounding when it vectorises a pair. */
static inline double nnc_narrow(double x) {
    volatile float narrow = (float)x;
    return narrow;
}

/* An operand that is shorter than the result is repeated. */
static inline void nnc_zip(double *out, int n, nnc_view a, nnc_view b, double (*f)(double, double)) {
    for (int i = 0, j = 0, k = 0; i < n; i++) {
        out[i] = f(a.at[j], b.at[k]);
        if (++j == a.size) j = 0;
        if (++k == b.size) k = 0;
    }
}

static inline void nnc_add_float32(double *out, int n, nnc_view a, nnc_view b) {
    for (int i = 0, k = 0; i < n; i++) {
        out[i] = nnc_narrow(a.at[i] + b.at[k]);
        if (++k == b.size) k = 0;
    }
}

static inline void nnc_apply(double *out, int n, nnc_view x, double (*f)(double)) {
    for (int i = 0; i < n; i++) out[i] = f(x.at[i]);
}

static inline void nnc_to_float32(double *out, int n, nnc_view x) {
    for (int i = 0; i < n; i++) out[i] = nnc_narrow(x.at[i]);
}

/* Truncates, and then wraps to the given number of bits. */
static inline void nnc_to_integer(double *out, int n, nnc_view x, int bits, int is_signed) {
    for (int i = 0; i < n; i++) {
        if (!nnc_fits_int64(x.at[i])) {
            out[i] = bits == 64 ? x.at[i] : 0;
            continue;
        }
        int64_t whole = (int64_t)x.at[i];
        if (bits < 64) {
            int64_t span = (int64_t)1 << bits;
            whole &= span - 1;
            if (is_signed && whole >= span / 2) whole -= span;
        }
        out[i] = (double)whole;
    }
}

static inline void nnc_relu(double *out, int n, nnc_view x) {
    for (int i = 0; i < n; i++) out[i] = nnc_max(x.at[i], 0);
}

static inline void nnc_choose(double *out, int n, nnc_view condition, nnc_view a, nnc_view b) {
    for (int i = 0; i < n; i++) out[i] = condition.at[i] != 0 ? a.at[i] : b.at[i];
}

/* The length of the shortest prefix that holds all the true elements. */
static inline int nnc_extent(nnc_view condition) {
    int n = condition.size;
    while (n > 0 && condition.at[n - 1] == 0) n--;
    return n;
}

static inline void nnc_gather(double *out, int n, nnc_view x, nnc_view index) {
    for (int i = 0; i < n; i++) out[i] = x.at[(int)index.at[i]];
}

/* Puts one part, which has so many rows, at an offset into rows of the given width. */
static inline void nnc_concat(double *out, int n, nnc_view part, int rows, int width, int offset) {
    int length = part.size / rows;
    for (int row = 0; row < n / width; row++)
        for (int i = 0; i < length; i++) out[row * width + offset + i] = part.at[row * length + i];
}

/* Multiplies rows of k elements by a matrix of k rows. It passes over zeros, and adds four terms at a time. */
static inline void nnc_mat_mul(double *out, int n, nnc_view a, nnc_view b, int k, int columns) {
    for (int row = 0; row < n / columns; row++) {
        double *sums = out + row * columns, f[4] = {0, 0, 0, 0};
        const double *w[4] = {b.at, b.at, b.at, b.at};
        int held = 0;
        for (int j = 0; j < columns; j++) sums[j] = 0;
        for (int i = 0; i < k; i++) {
            f[held] = a.at[row * k + i];
            w[held] = b.at + i * columns;
            if (f[held] != 0 && ++held == 4) {
                for (int j = 0; j < columns; j++)
                    sums[j] += (f[0] * w[0][j] + f[1] * w[1][j]) + (f[2] * w[2][j] + f[3] * w[3][j]);
                held = 0;
            }
        }
        for (int i = 0; i < held; i++)
            for (int j = 0; j < columns; j++) sums[j] += f[i] * w[i][j];
    }
}

/* Counts the sorted boundaries that are not above each element. */
static inline void nnc_bucketize(double *out, int n, nnc_view x, nnc_view boundaries) {
    for (int i = 0; i < n; i++) {
        double value = nnc_narrow(x.at[i]);
        int low = 0, high = boundaries.size;
        while (low < high) {
            int middle = (low + high) / 2;
            if (value < boundaries.at[middle]) high = middle;
            else low = middle + 1;
        }
        out[i] = low;
    }
}

static inline void nnc_reduce(double *out, int n, nnc_view x, nnc_view first, int length, double (*f)(double, double)) {
    for (int i = 0; i < n; i++) {
        out[i] = first.at[0];
        for (int j = 0; j < length; j++) out[i] = f(out[i], x.at[i * length + j]);
    }
}

static inline void nnc_arg_max(double *out, int n, nnc_view x, int length) {
    for (int i = 0; i < n; i++) {
        int best = 0;
        for (int j = 1; j < length; j++)
            if (x.at[i * length + j] > x.at[i * length + best]) best = j;
        out[i] = best;
    }
}

static inline void nnc_log_softmax(double *out, int n, nnc_view x, int length) {
    for (int start = 0; start < n; start += length) {
        double top = -INFINITY, sum = 0;
        for (int i = start; i < start + length; i++) top = nnc_max(top, x.at[i]);
        for (int i = start; i < start + length; i++) sum += exp(x.at[i] - top);
        for (int i = start; i < start + length; i++) out[i] = x.at[i] - top - log(sum);
    }
}

/* Draws from each row of logits by the Gumbel-max trick, with SplitMix64 on the count of draws. */
static inline void nnc_sample(double *out, int n, nnc_view logits, uint64_t *drawn, int length, int draws) {
    for (int i = 0; i < n; i++) {
        double best = -INFINITY;
        out[i] = 0;
        for (int j = 0; j < length; j++) {
            uint64_t z = ++*drawn * 0x9e3779b97f4a7c15u;
            z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
            z = (z ^ z >> 27) * 0x94d049bb133111ebu;
            double uniform = ((double)((z ^ z >> 31) >> 12) + 0.5) / 4503599627370496.0;
            double score = logits.at[i / draws * length + j] - log(-log(uniform));
            if (score > best) {
                best = score;
                out[i] = j;
            }
        }
    }
}

static inline double nnc_abs(double x) { return x < 0 ? -x : x + 0; }
static inline double nnc_floor(double x) { return floor(x); }
static inline double nnc_ceil(double x) { return ceil(x); }
static inline double nnc_round_to_even(double x) { return nearbyint(x); }
static inline double nnc_sqrt(double x) { return sqrt(x); }
static inline double nnc_exp(double x) { return exp(x); }
static inline double nnc_log(double x) { return log(x); }
static inline double nnc_log1p(double x) { return log1p(x); }
static inline double nnc_erf(double x) { return erf(x); }
static inline double nnc_erfc(double x) { return erfc(x); }
static inline double nnc_sin(double x) { return sin(x); }
static inline double nnc_cos(double x) { return cos(x); }
static inline double nnc_asinh(double x) { return asinh(x); }
static inline double nnc_tanh(double x) { return tanh(x); }
static inline double nnc_negate(double x) { return -x; }
static inline double nnc_square(double x) { return x * x; }
static inline double nnc_reciprocal(double x) { return 1 / x; }
static inline double nnc_rsqrt(double x) { return 1 / sqrt(x); }
static inline double nnc_sign(double x) { return (x > 0) - (x < 0); }
static inline double nnc_relu6(double x) { return nnc_min(nnc_max(x, 0), 6); }
static inline double nnc_sigmoid(double x) { return 1 / (1 + exp(-x)); }
static inline double nnc_softplus(double x) { return nnc_max(x, 0) + log1p(exp(-nnc_abs(x))); }
static inline double nnc_softsign(double x) { return x / (1 + nnc_abs(x)); }
static inline double nnc_elu(double x) { return nnc_max(x, 0) + expm1(nnc_min(x, 0)); }
static inline double nnc_selu(double x) {
    return 1.0507009873554805 * nnc_max(x, 0) + 1.7580993408473768 * expm1(nnc_min(x, 0));
}
static inline double nnc_is_zero(double x) { return x == 0; }
static inline double nnc_is_nonzero(double x) { return x != 0; }

static inline double nnc_add(double x, double y) { return x + y; }
static inline double nnc_subtract(double x, double y) { return x - y; }
static inline double nnc_multiply(double x, double y) { return x * y; }
static inline double nnc_divide(double x, double y) { return x / y; }
static inline double nnc_divide_or_zero(double x, double y) { return y == 0 ? 0 : x / y; }
static inline double nnc_floor_divide(double x, double y) { return floor(x / y); }
static inline double nnc_floor_modulo(double x, double y) { return x - floor(x / y) * y; }
static inline double nnc_mod(double x, double y) { return fmod(x, y); }
static inline double nnc_pow(double x, double y) { return pow(x, y); }
static inline double nnc_squared_difference(double x, double y) { return (x - y) * (x - y); }
static inline double nnc_leaky_relu(double x, double alpha) { return nnc_max(x, 0) + alpha * nnc_min(x, 0); }
static inline double nnc_equal(double x, double y) { return x == y; }
static inline double nnc_not_equal(double x, double y) { return x != y; }
static inline double nnc_less(double x, double y) { return x < y; }
static inline double nnc_less_equal(double x, double y) { return x <= y; }
static inline double nnc_greater(double x, double y) { return x > y; }
static inline double nnc_greater_equal(double x, double y) { return x >= y; }
