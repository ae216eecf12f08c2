package kind

// Loop is the loop around a register tile, with all that its time and its code depend on.
type Loop struct {
	Tile
	StepCodes     int // that each lane multiplies in a step, or 0 for floats
	IsCompact     bool
	EpilogueCost  int
	RollsEpilogue bool // the rows take turns in one copy of the epilogue
}

// StepCycles is the time for one row of a panel.
func (m Machine) StepCycles(l Loop) float64 {
	if l.StepCodes == 0 || m.Target.HasDotProducts {
		return l.floatStepCycles()
	}
	sums, loads := float64(l.Rows*l.Vectors), float64(l.Rows+l.Vectors)
	if l.StepCodes == 2 && m.Target.MultipliesPairs {
		// One multiplying instruction, and an addition that often takes a multiplier's turn.
		return max(0.54*sums+1.3, (loads+1)/2)
	}
	return sums + 0.1*loads // two multiplying instructions
}

// floatStepCycles allows two FMAs or two loads in a cycle, and no sum faster than an FMA's latency.
func (l Loop) floatStepCycles() float64 {
	cycles := max(float64(l.Rows*l.Vectors)/2, float64(l.Rows+l.Vectors+1)/2, FMALatency)
	cycles += 0.06 * float64(l.Rows+l.Vectors) // loads take issue slots, which a second hardware thread may want
	if l.Vectors > l.Rows && l.Rows > 1 {
		cycles *= 1.03 // it takes more weights than the second-level cache gives without a stall
	}
	if l.Rows*l.Vectors <= 2*FMALatency {
		cycles *= 1.06 // no slack for a late load
	}
	if l.IsCompact {
		cycles *= 1.03
	}
	return cycles
}

// FinishCycles is the time to start a tile, apply the epilogue and store it.
func (l Loop) FinishCycles() float64 {
	perVector := 1 + float64(l.EpilogueCost)/2
	if l.RollsEpilogue {
		perVector += 1.5
	}
	return 12 + perVector*float64(l.Rows*l.Vectors)
}

// CodeBytes estimates the machine code of a register-tiled kernel.
func (l Loop) CodeBytes() int {
	step := 5*l.Rows*l.Vectors + 8*(l.Rows+l.Vectors)
	finish := (16 + 7*l.EpilogueCost) * l.Vectors
	if !l.IsCompact {
		step *= 4
	}
	if !l.RollsEpilogue {
		finish *= l.Rows
	}
	return 500 + step + finish
}
