package instr

import (
	"cmp"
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
	// Packing ends after it has looked at so many rivals, which takes about ten milliseconds. It goes on for some
	// times as long while the gaps take more than a sixtieth.
	packingEffort, utmostEffort = 1 << 19, 1 << 24
)

// pack places each buffer in turn as low as it can lie, the largest first. It then moves one at a time to an earlier
// turn, if that ends above the goal or is in the way of one that does, and keeps each change that is no worse.
// It returns nil if too many buffers are alive at once.
func pack(lives []Lifetime, goal int) (best []int, bestSize int) {
	p := packer{sizes: make([]int, len(lives)), offsets: make([]int, len(lives))}
	p.isStale = slices.Repeat([]bool{true}, len(lives))
	order := make([]int, len(lives))
	for i, life := range lives {
		p.sizes[i], order[i] = life.Buffer.bytes(), i
	}
	pairs := p.findRivals(lives)
	if pairs > mostRivals {
		return nil, 0
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(p.sizes[b], p.sizes[a]) })
	bestSize = p.placeAll(order, make([]int, len(lives)))
	best, kept := slices.Clone(p.offsets), slices.Clone(p.offsets)
	high, excess := p.above(goal)
	random := rand.New(rand.NewPCG(1, 1))
	draw := func(n int) int { return int(random.Uint64() % uint64(n)) }
	isDone := func(effort int) bool {
		return bestSize <= goal+goal/200 || effort > packingEffort && bestSize <= goal+goal/60 || effort > utmostEffort
	}
	for effort := 0; !isDone(effort); effort += pairs + len(lives) {
		moved := high[draw(len(high))]
		if rivals := p.rivals[moved]; len(rivals) > 0 && draw(2) == 0 {
			moved = rivals[draw(len(rivals))].life
		}
		at := slices.Index(order, moved)
		trial := slices.Insert(slices.Delete(slices.Clone(order), at, at+1), draw(at+1), moved)
		p.disturb(moved)
		size := p.placeAll(trial, kept)
		// A step back now and then gets it out of a corner.
		if stillHigh, left := p.above(goal); left <= excess || draw(64) == 0 {
			order, high, excess = trial, stillHigh, left
			copy(kept, p.offsets)
		}
		if size < bestSize {
			best, bestSize = slices.Clone(p.offsets), size
		}
	}
	return best, bestSize
}

// above returns the buffers that end above a goal, and by how much in all.
func (p *packer) above(goal int) (high []int, excess int) {
	for i, offset := range p.offsets {
		if over := offset + p.sizes[i] - goal; over > 0 {
			high, excess = append(high, i), excess+over
		}
	}
	return high, excess
}

type packer struct {
	sizes, offsets []int
	rivals         [][]rival
	isStale        []bool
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

// placeAll works out only the buffers that are marked as stale, and the rivals of those that then move. The others lie
// where they did before.
func (p *packer) placeAll(order, before []int) (size int) {
	for i := range p.offsets {
		p.offsets[i] = unplaced
	}
	for _, i := range order {
		offset := before[i]
		if p.isStale[i] {
			if offset = p.lowest(i); offset != before[i] {
				p.disturb(i)
			}
		}
		p.offsets[i], size = offset, max(size, offset+p.sizes[i])
	}
	clear(p.isStale)
	return size
}

const unplaced = -1

func (p *packer) disturb(i int) {
	p.isStale[i] = true
	for _, r := range p.rivals[i] {
		p.isStale[r.life] = true
	}
}

// lowest returns the first offset at which a buffer clashes with no rival that is placed.
func (p *packer) lowest(i int) (offset int) {
	p.taken = p.taken[:0]
	for _, r := range p.rivals[i] {
		if at := p.offsets[r.life]; at != unplaced {
			p.taken = append(p.taken, [2]int{at + r.above, at + r.below})
		}
	}
	slices.SortFunc(p.taken, func(a, b [2]int) int { return a[0] - b[0] })
	for _, taken := range p.taken {
		if taken[0] >= offset {
			break
		}
		offset = max(offset, taken[1])
	}
	return offset
}
