package advisor

// Outcome is what became of an advice.
type Outcome int

// The numbers are written to training logs.
const (
	Applied     Outcome = iota // the compiler did as advised, whichever option that was
	Failed                     // it tried, and could not
	Unattempted                // the site went away, or the compilation stopped
)

// Advice is the answer to a [Query], and lives inside it.
type Advice struct {
	choice    int
	pending   bool
	listeners []func(Outcome)
}

// Choice is the index of the option to take. It is always legal.
func (a *Advice) Choice() int { return a.choice }

// Report tells the advisor the outcome. A second report is a bug in the compiler, and panics.
func (a *Advice) Report(outcome Outcome) {
	if !a.pending {
		panic("advisor: outcome reported twice")
	}
	a.pending = false
	for _, listen := range a.listeners {
		listen(outcome)
	}
}

// OnReport lets an advisor, or one that wraps it, hear the outcome.
func (a *Advice) OnReport(listen func(Outcome)) { a.listeners = append(a.listeners, listen) }
