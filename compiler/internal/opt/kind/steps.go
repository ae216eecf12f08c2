package kind

// Cycles for the steps that only some kernels have.
const (
	SoftmaxVectorCycles = 9   // for a vector of attention's scores
	SoftmaxRowCycles    = 25  // for each row of them besides
	WidenCycles         = 1.2 // to widen a vector of 8-bit weights
	WidenCodesCycles    = 0.5 // to turn a vector of codes into floats
	StageVectorCycles   = 1.5 // to stage a vector of an integer kernel's input
	StageCodeCycles     = 1.2 // to stage one code of a few channels
	ExtraStepCycles     = 1.5 // to find where an extra step of an integer tile reads
)

// Cycles to transform one line of vectors, with its loads and stores, by its points.
var (
	inputLineCycles  = map[int]float64{1: 1.5, 4: 6, 6: 10.5, 8: 16}
	outputLineCycles = map[int]float64{1: 1.5, 4: 5.5, 6: 9, 8: 13.5}
)

// WinogradCycles is the time to transform a vector of channels for one patch, whose result has so many rows.
func WinogradCycles(pointsY, pointsX, rows int) (input, output float64) {
	input = float64(pointsX)*inputLineCycles[pointsY] + float64(pointsY)*inputLineCycles[pointsX]
	output = float64(pointsX)*outputLineCycles[pointsY] + float64(rows)*outputLineCycles[pointsX]
	return input, output
}
