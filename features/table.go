package features

// A Row declares a feature together with the way to measure it on a T, the compiler's own
// description of a site or an option.
type Row[T any] struct {
	Feature
	measure func(T) float64
}

// Int declares an integer feature.
func Int[T any](name, meaning string, of func(T) int) Row[T] {
	return Row[T]{Feature{name, Int64, meaning}, func(x T) float64 { return float64(of(x)) }}
}

// Float declares a real feature. It is rounded to float32 at once, so that a policy decides the same
// on live values as on logged ones.
func Float[T any](name, meaning string, of func(T) float64) Row[T] {
	return Row[T]{Feature{name, Float32, meaning}, func(x T) float64 { return float64(float32(of(x))) }}
}

// Bool declares an integer feature that is 0 or 1.
func Bool[T any](name, meaning string, of func(T) bool) Row[T] {
	return Int(name, meaning, func(x T) int {
		if of(x) {
			return 1
		}
		return 0
	})
}

// A Table is the one place where a compiler lists a decision's shared or per-option features.
type Table[T any] []Row[T]

// Features returns the declarations, for a [Schema].
func (t Table[T]) Features() []Feature {
	list := make([]Feature, len(t))
	for i, row := range t {
		list[i] = row.Feature
	}
	return list
}

// Measure returns the features of x. It reuses the storage of buffer, which may be nil.
func (t Table[T]) Measure(buffer Values, x T) Values {
	buffer = buffer[:0]
	for i := range t {
		buffer = append(buffer, t[i].measure(x))
	}
	return buffer
}
