package tensor

// Axes returns 0, 1, ..., rank-1: the row-major order.
func Axes(rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

// Permute returns the list whose element i is values[perm[i]].
func Permute[S ~[]E, E any](values S, perm []int) S {
	permuted := make(S, len(perm))
	for i, axis := range perm {
		permuted[i] = values[axis]
	}
	return permuted
}

// Invert returns the permutation that undoes perm.
func Invert(perm []int) []int {
	inverse := make([]int, len(perm))
	for i, axis := range perm {
		inverse[axis] = i
	}
	return inverse
}
