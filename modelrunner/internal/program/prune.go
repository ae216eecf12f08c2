package program

import "slices"

// prune drops the steps that no output needs, and spares the others the rows that a mask hides.
//
// A policy scores a padded list of options and then selects by the mask. Most sites fill a fraction of
// the list, so computing only the leading rows is what makes a decision's cost follow its options.
func (p *Program) prune() {
	definedAt := map[*buffer]int{}
	for i, s := range p.steps {
		definedAt[s.out] = i + 1
	}
	// A needed buffer maps to the mask that bounds all its uses, or to nil if it is needed whole.
	needed := map[*buffer]*buffer{}
	need := func(b, mask *buffer) {
		if earlier, ok := needed[b]; ok && earlier != mask {
			mask = nil
		}
		needed[b] = mask
	}
	for _, b := range p.outputs {
		need(b, nil)
	}
	var kept []*step
	for i, s := range slices.Backward(p.steps) {
		mask, ok := needed[s.out]
		if !ok {
			continue
		}
		kept = append(kept, s)
		if mask != nil && definedAt[mask] <= i && s.row > 0 && s.out.size%(s.row*mask.size) == 0 {
			s.mask = mask
		}
		for j, arg := range s.args {
			switch {
			case s.selects && j == 1:
				need(arg, s.args[0])
			case j < len(s.rowwise) && s.rowwise[j]:
				need(arg, s.mask)
			default:
				need(arg, nil)
			}
		}
	}
	slices.Reverse(kept)
	p.steps = kept
}
