package decide

import (
	"github.com/nnc/nnc/features"
)

// Placement describes a value that can lie as its producer would have it, or as its reader would. Whichever does not
// get its way has to rearrange or copy it.
type Placement struct {
	Bytes         int
	IsPart        bool // its reader is a concatenation, and would have it written in place
	IsInterleaved bool // with the other parts
	WholeBytes    int  // of that concatenation
	Distance      int  // nodes from here to that
	AlignedBytes  int  // of the producer's inputs that lie in the order that it would choose
	Inner         int  // the innermost extent in the producer's order
	WishedInner   int  // and in the reader's
}

var placementFeatures = features.Table[*Placement]{
	features.Int("value_bytes", "size of the value", func(p *Placement) int { return p.Bytes }),
	features.Bool("is_part", "its reader is a concatenation", func(p *Placement) bool { return p.IsPart }),
	features.Bool("is_interleaved", "it would lie among the other parts, and not in one piece",
		func(p *Placement) bool { return p.IsInterleaved }),
	features.Int("whole_bytes", "size of that concatenation, or 0", func(p *Placement) int { return p.WholeBytes }),
	features.Int("distance", "nodes from the producer to that concatenation, or 0",
		func(p *Placement) int { return p.Distance }),
	features.Int("aligned_bytes", "size of the producer's inputs that lie in its own order of axes",
		func(p *Placement) int { return p.AlignedBytes }),
	features.Int("inner_extent", "innermost extent in the producer's order", func(p *Placement) int { return p.Inner }),
	features.Int("wished_inner_extent", "innermost extent in the reader's order",
		func(p *Placement) int { return p.WishedInner }),
}

var layoutSchema = &features.Schema{
	Kind: "layout", Version: 1, Choices: []string{"producer", "reader"},
	Shared: withMachine(placementFeatures.Features()),
}

// Place decides whom a value's layout suits. Index 1 is its reader.
func (d *Decider) Place(name string, site *Placement) (Decision, error) {
	begin(d, layoutSchema, name, placementFeatures, site)
	// An image that is quantised plane by plane cannot join its reader's bands, so all of it would be stored.
	if !site.IsPart && d.SavesMemory() && site.AlignedBytes >= 4*site.Bytes {
		return d.ask(1)
	}
	// Written among other parts, a value claims all of the concatenation early, and its bands are as wide as that is.
	return d.ask(oneIf(site.IsPart && (!site.IsInterleaved || !d.SavesMemory())))
}
