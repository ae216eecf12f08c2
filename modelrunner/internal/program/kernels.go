package program

import "math"

// These kernels are compiled into the evaluator and also copied into every generated policy, so both
// do the same arithmetic. Every element is held as a float64, and narrowed to its tensor's type after
// each step. A kernel computes len(out) elements, which may be only the leading rows of its result.

// zip repeats an operand that is shorter than the result.
func zip(out, a, b []float64, f func(x, y float64) float64) {
	j, k := 0, 0
	for i := range out {
		out[i] = f(a[j], b[k])
		if j++; j == len(a) {
			j = 0
		}
		if k++; k == len(b) {
			k = 0
		}
	}
}

// addFloat32 is the hot case of zip and narrowing: a is whole, and b repeats.
func addFloat32(out, a, b []float64) {
	for len(out) > 0 {
		n := min(len(b), len(out))
		for i, y := range b[:n] {
			out[i] = float64(float32(a[i] + y))
		}
		out, a = out[n:], a[n:]
	}
}

func apply(out, x []float64, f func(float64) float64) {
	for i, v := range x[:len(out)] {
		out[i] = f(v)
	}
}

func toFloat32(out, x []float64) {
	for i, v := range x[:len(out)] {
		out[i] = float64(float32(v))
	}
}

// toInteger truncates, then wraps to the given number of bits.
func toInteger(out, x []float64, bits, signed int) {
	for i, v := range x[:len(out)] {
		switch whole := int64(v) << (64 - bits); {
		case bits == 64:
			out[i] = math.Trunc(v)
		case signed == 1:
			out[i] = float64(whole >> (64 - bits))
		default:
			out[i] = float64(uint64(whole) >> (64 - bits))
		}
	}
}

func relu(out, x []float64) {
	for i, v := range x[:len(out)] {
		out[i] = max(v, 0)
	}
}

func choose(out, condition, a, b []float64) {
	for i := range out {
		if condition[i] != 0 {
			out[i] = a[i]
		} else {
			out[i] = b[i]
		}
	}
}

// extent is the length of the shortest prefix that holds all of condition's true elements.
func extent(condition []float64) int {
	n := len(condition)
	for n > 0 && condition[n-1] == 0 {
		n--
	}
	return n
}

func gather(out, x, index []float64) {
	for i, from := range index[:len(out)] {
		out[i] = x[int(from)]
	}
}

// concat joins parts that each have the given number of rows into rows of the given width.
func concat(out []float64, rows, width int, parts ...[]float64) {
	offset := 0
	for _, part := range parts {
		n := len(part) / rows
		for at := offset; at < len(out); at += width {
			for i, v := range part[:n] {
				out[at+i] = v
			}
			part = part[n:]
		}
		offset += n
	}
}

// matMul multiplies rows of k elements by a k × n matrix. It passes over zeros, which are half of
// what follows a ReLU, and takes four terms at a time to save stores.
func matMul(out, a, b []float64, k, n int) {
	for ; len(out) > 0; out, a = out[n:], a[k:] {
		sums := out[:n]
		clear(sums)
		var factors [4]float64
		var offsets [4]int
		held := 0
		for i, v := range a[:k] {
			factors[held&3], offsets[held&3] = v, i*n
			if v != 0 {
				held++
			}
			if held == 4 {
				f0, f1, f2, f3 := factors[0], factors[1], factors[2], factors[3]
				b0, b1 := b[offsets[0]:][:len(sums)], b[offsets[1]:][:len(sums)]
				b2, b3 := b[offsets[2]:][:len(sums)], b[offsets[3]:][:len(sums)]
				for j := range sums {
					sums[j] += (f0*b0[j] + f1*b1[j]) + (f2*b2[j] + f3*b3[j])
				}
				held = 0
			}
		}
		for i, f := range factors[:held] {
			for j, w := range b[offsets[i]:][:len(sums)] {
				sums[j] += f * w
			}
		}
	}
}

// bucketize counts the sorted boundaries that are not above each element.
func bucketize(out, x, boundaries []float64) {
	for i, v := range x[:len(out)] {
		v = float64(float32(v))
		low, high := 0, len(boundaries)
		for low < high {
			if middle := (low + high) / 2; v < boundaries[middle] {
				high = middle
			} else {
				low = middle + 1
			}
		}
		out[i] = float64(low)
	}
}

// reduce folds each row of n elements, starting from initial[0].
func reduce(out, x, initial []float64, n int, f func(x, y float64) float64) {
	for i := range out {
		total := initial[0]
		for _, v := range x[i*n:][:n] {
			total = f(total, v)
		}
		out[i] = total
	}
}

// argMax finds the first largest of each row of n elements.
func argMax(out, x []float64, n int) {
	for i := range out {
		row, best := x[i*n:][:n], 0
		for j, v := range row {
			if v > row[best] {
				best = j
			}
		}
		out[i] = float64(best)
	}
}

func logSoftmax(out, x []float64, n int) {
	for ; len(out) > 0; out, x = out[n:], x[n:] {
		top, sum := math.Inf(-1), 0.0
		for _, v := range x[:n] {
			top = max(top, v)
		}
		for _, v := range x[:n] {
			sum += math.Exp(v - top)
		}
		for i, v := range x[:n] {
			out[i] = v - top - math.Log(sum)
		}
	}
}

// sample draws from each row of n logits by the Gumbel-max trick. Its generator is SplitMix64 on the
// count of draws in drawn[0], so that runs repeat.
func sample(out, logits, drawn []float64, n, draws int) {
	for i := range out {
		best := math.Inf(-1)
		out[i] = 0
		for j, logit := range logits[i/draws*n:][:n] {
			drawn[0]++
			z := uint64(drawn[0]) * 0x9e3779b97f4a7c15
			z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
			z = (z ^ z>>27) * 0x94d049bb133111eb
			uniform := (float64((z^z>>31)>>12) + 0.5) / (1 << 52)
			if score := logit - math.Log(-math.Log(uniform)); score > best {
				best, out[i] = score, float64(j)
			}
		}
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func negate(x float64) float64     { return -x }
func square(x float64) float64     { return x * x }
func reciprocal(x float64) float64 { return 1 / x }
func rsqrt(x float64) float64      { return 1 / math.Sqrt(x) }
func sign(x float64) float64       { return truth(x > 0) - truth(x < 0) }
func relu6(x float64) float64      { return min(max(x, 0), 6) }
func sigmoid(x float64) float64    { return 1 / (1 + math.Exp(-x)) }
func softplus(x float64) float64   { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
func softsign(x float64) float64   { return x / (1 + math.Abs(x)) }
func elu(x float64) float64        { return max(x, 0) + math.Expm1(min(x, 0)) }
func selu(x float64) float64 {
	return 1.0507009873554805*max(x, 0) + 1.7580993408473768*math.Expm1(min(x, 0))
}
func isZero(x float64) float64    { return truth(x == 0) }
func isNonzero(x float64) float64 { return truth(x != 0) }

func add(x, y float64) float64               { return x + y }
func subtract(x, y float64) float64          { return x - y }
func multiply(x, y float64) float64          { return x * y }
func divide(x, y float64) float64            { return x / y }
func floorDivide(x, y float64) float64       { return math.Floor(x / y) }
func floorModulo(x, y float64) float64       { return x - math.Floor(x/y)*y }
func squaredDifference(x, y float64) float64 { return (x - y) * (x - y) }
func leakyRelu(x, alpha float64) float64     { return max(x, 0) + alpha*min(x, 0) }
func equal(x, y float64) float64             { return truth(x == y) }
func notEqual(x, y float64) float64          { return truth(x != y) }
func less(x, y float64) float64              { return truth(x < y) }
func lessEqual(x, y float64) float64         { return truth(x <= y) }
func greater(x, y float64) float64           { return truth(x > y) }
func greaterEqual(x, y float64) float64      { return truth(x >= y) }

func divideOrZero(x, y float64) float64 {
	if y == 0 {
		return 0
	}
	return x / y
}
