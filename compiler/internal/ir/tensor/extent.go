package tensor

// CeilDiv divides an extent, rounding up.
func CeilDiv(a, b int) int { return (a + b - 1) / b }
