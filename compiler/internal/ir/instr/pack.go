package instr

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// clashes returns the ends of the open range of distances from other's start to b's, at which the two cannot both be
// alive.
func clashes(b, other *Buffer, bytes, otherBytes int) (above, below int) {
	switch {
	case b.Replaces == other:
		return -HeadStart(otherBytes, bytes), otherBytes
	case other.Replaces == b:
		return -bytes, HeadStart(bytes, otherBytes)
	}
	return -bytes, otherBytes
}

// A rival is a buffer that is alive together with another, and where that other cannot start, as clashes gives it.
type rival struct{ life, above, below int }

const (
	// Past this many pairs of rivals, one attempt would take longer than the rest of a compilation.
	mostRivals = 1 << 20
	// Packing ends after it has looked at so many rivals, which takes some tens of milliseconds.
	packingEffort = 1 << 20
)

// pack places each buffer in turn as low as it can lie, the largest first. Those that then end above the goal go
// earlier in the next attempt. It returns the best attempt, or nil if too many buffers are alive at once.
func pack(lives []Lifetime, goal int) (best []int, bestSize int) {
	p := packer{sizes: make([]int, len(lives)), offsets: make([]int, len(lives))}
	order, urgency := make([]int, len(lives)), make([]float64, len(lives))
	for i, life := range lives {
		p.sizes[i], order[i] = life.Buffer.bytes(), i
		urgency[i] = float64(p.sizes[i])
	}
	pairs := p.findRivals(lives)
	if pairs > mostRivals {
		return nil, 0
	}
	random := rand.New(rand.NewPCG(1, 1))
	bestSize = math.MaxInt
	for effort := 0; effort < packingEffort && bestSize > goal+goal/200; effort += pairs + len(lives) {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(urgency[b], urgency[a]) })
		if size := p.placeAll(order); size < bestSize {
			best, bestSize = slices.Clone(p.offsets), size
		}
		for i, offset := range p.offsets {
			if offset+p.sizes[i] > goal {
				urgency[i] *= 1.1 + float64(random.Uint64()%64)/64
			}
		}
	}
	return best, bestSize
}

type packer struct {
	sizes, offsets []int
	rivals         [][]rival
	taken          [][2]int
}

// findRivals stops once it has counted more than mostRivals.
func (p *packer) findRivals(lives []Lifetime) (pairs int) {
	p.rivals = make([][]rival, len(lives))
	add := func(i, other int) {
		above, below := clashes(lives[i].Buffer, lives[other].Buffer, p.sizes[i], p.sizes[other])
		p.rivals[i] = append(p.rivals[i], rival{other, above, below})
	}
	var alive []int
	for _, e := range timeline(lives) {
		switch {
		case p.sizes[e.life] == 0 || pairs > mostRivals:
		case e.ends:
			alive = slices.DeleteFunc(alive, func(i int) bool { return i == e.life })
		default:
			for _, other := range alive {
				add(e.life, other)
				add(other, e.life)
			}
			alive, pairs = append(alive, e.life), pairs+len(alive)
		}
	}
	return pairs
}

func (p *packer) placeAll(order []int) (size int) {
	const unplaced = -1
	for i := range p.offsets {
		p.offsets[i] = unplaced
	}
	for _, i := range order {
		p.taken = p.taken[:0]
		for _, r := range p.rivals[i] {
			if at := p.offsets[r.life]; at != unplaced {
				p.taken = append(p.taken, [2]int{at + r.above, at + r.below})
			}
		}
		slices.SortFunc(p.taken, func(a, b [2]int) int { return a[0] - b[0] })
		offset := 0
		for _, taken := range p.taken {
			if taken[0] >= offset {
				break
			}
			offset = max(offset, taken[1])
		}
		p.offsets[i], size = offset, max(size, offset+p.sizes[i])
	}
	return size
}
