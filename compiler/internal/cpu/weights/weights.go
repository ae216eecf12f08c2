// Package weights lays out and packs the constants of programs, so that plans for different shapes share them.
package weights

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"

	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/compiler/internal/base/snapshot"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/room"
)

// Store knows which segment holds each weight. The zero value is ready, and safe for concurrent use.
type Store struct {
	Files *snapshot.Snapshot // if set, a source that is mapped from it may be used where it lies

	mu       sync.Mutex
	places   map[key]place
	segments int
}

// key does not keep its source alive.
type key struct {
	source  weak.Pointer[tensor.Tensor]
	packing string
	size    int
}

type place struct {
	segment *Segment
	offset  int
}

// Segment is one block of memory: the weights that some program was the first to need.
type Segment struct {
	ID      int
	Size    int
	InPlace *FilePart // if set, the segment is one weight, which stays mapped and is not packed

	users int
	keys  []key
	items []item
}

// FilePart is some bytes of a snapshot.
type FilePart struct {
	snapshot.Place
	Data []byte `json:"-"`
}

// minInPlace is the size from which a weight that needs no packing, such as a table of embeddings, stays in its file.
// Smaller ones gain more from huge pages than they cost in memory.
const minInPlace = 256 << 20

type item struct {
	offset, size int
	number       int // among the weights of its program
	weight       *instr.Weight
}

// Layout says where one program's weights are.
type Layout struct {
	Segments []*Segment
	Fresh    *Segment // holds the weights that no earlier program had; it may be empty

	places map[*instr.Buffer]place
}

// Locate returns the index in Segments and the offset of a weight.
func (l *Layout) Locate(b *instr.Buffer) (segment, offset int, ok bool) {
	at, ok := l.places[b]
	return slices.Index(l.Segments, at.segment), at.offset, ok
}

// Place finds room for a program's weights, in the order that it reads them. The caller must release the segments.
func (s *Store) Place(p *instr.Program) *Layout {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.places == nil {
		s.places = map[key]place{}
	}
	s.segments++
	fresh := &Segment{ID: s.segments}
	layout := &Layout{places: map[*instr.Buffer]place{}}
	for number, b := range p.Buffers(instr.Weights) {
		k := key{weak.Make(b.Weight.Key.Source), b.Weight.Key.Packing, b.Size.Fix()}
		at, ok := s.places[k]
		if !ok {
			if part := s.inPlace(b); part != nil {
				s.segments++
				at.segment = &Segment{ID: s.segments, Size: b.Size.Fix(), InPlace: part}
			} else {
				at = place{fresh, fresh.Size}
				fresh.items = append(fresh.items, item{fresh.Size, b.Size.Fix(), number, b.Weight})
				fresh.Size += instr.Align(b.Size.Fix())
			}
			if b.Weight.Key.Source != nil {
				s.places[k], at.segment.keys = at, append(at.segment.keys, k)
			}
		}
		layout.places[b] = at
		if !slices.Contains(layout.Segments, at.segment) {
			at.segment.users++
			layout.Segments = append(layout.Segments, at.segment)
		}
	}
	layout.Fresh = fresh
	return layout
}

// inPlace asks only for alignment to an element: a kernel that reads a plain constant reads an input the same way.
func (s *Store) inPlace(b *instr.Buffer) *FilePart {
	source := b.Weight.Key.Source
	if b.Size.Fix() < minInPlace || source == nil || b.Weight.Key.Packing != "" || len(source.Data) != b.Size.Fix() {
		return nil
	}
	if place, ok := s.Files.Locate(source.Data); ok && place.Offset%int64(source.DType.Size()) == 0 {
		return &FilePart{place, source.Data}
	}
	return nil
}

// Release gives back the segments of one layout, and returns those that no program uses any more.
func (s *Store) Release(segments []*Segment) (unused []*Segment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, segment := range segments {
		if segment.users--; segment.users == 0 {
			for _, k := range segment.keys {
				delete(s.places, k)
			}
			unused = append(unused, segment)
		}
	}
	return unused
}

// Listing describes where each weight lies, and how it is packed.
func (g *Segment) Listing() string {
	var listing strings.Builder
	for _, it := range g.items {
		fmt.Fprintf(&listing, "%d %d %d %q\n", it.offset, it.size, it.number, it.weight.Key.Packing)
	}
	return listing.String()
}

// Forget lets go of the sources. The segment cannot be packed or written afterwards.
func (g *Segment) Forget() { g.items = nil }

// Pack fills zeroed memory of the segment's size.
// Done, if not nil, hears of each source that has been read.
func (g *Segment) Pack(ctx context.Context, memory []byte, done func(source []byte)) error {
	return g.each(ctx, done, func(it item) error {
		it.weight.Pack(memory[it.offset : it.offset+it.size : it.offset+it.size])
		return nil
	})
}

// Write packs the segment into a file, from an offset on, holding only a few weights in memory at a time.
func (g *Segment) Write(ctx context.Context, file io.WriterAt, offset int64, done func(source []byte)) error {
	var buffers sync.Pool
	return g.each(ctx, done, func(it item) error {
		if key := it.weight.Key; key.Source != nil && key.Packing == "" && len(key.Source.Data) == it.size {
			_, err := file.WriteAt(key.Source.Data, offset+int64(it.offset))
			return err
		}
		buffer, _ := buffers.Get().(*tensor.Tensor)
		size := instr.Align(it.size)
		if buffer == nil || len(buffer.Data) < size {
			buffer = tensor.New(tensor.Uint8, tensor.Shape{size})
		} else {
			clear(buffer.Data[:size])
		}
		defer buffers.Put(buffer)
		it.weight.Pack(buffer.Data[:it.size:it.size])
		_, err := file.WriteAt(buffer.Data[:size], offset+int64(it.offset))
		return err
	})
}

func (g *Segment) each(ctx context.Context, done func([]byte), pack func(item) error) error {
	// The largest go first, so that the cores finish together.
	items := slices.SortedStableFunc(slices.Values(g.items), func(a, b item) int { return b.size - a.size })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, it := range items {
		group.Go(func() (err error) {
			defer func() {
				switch caught := recover().(type) {
				case nil:
				case room.Shortage:
					err = fmt.Errorf("packing a weight: %w", caught)
				default:
					err = fmt.Errorf("internal error while packing a weight as %q: %v", it.weight.Key.Packing, caught)
				}
			}()
			if err := ctx.Err(); err != nil {
				return err
			}
			err = pack(it)
			if source := it.weight.Key.Source; source != nil && done != nil {
				done(source.Data)
			}
			return err
		})
	}
	return group.Wait()
}
