package pyserver

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/cpu/bundle"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

type server struct {
	planner  *driver.Planner
	out      *bufio.Writer
	requests <-chan request
	runtime  string

	plans   map[int]*driver.Plan
	lastID  int
	sent    map[*weights.Segment]bool
	offered map[*weights.Segment]*cache.Large // with the reply in progress
	freed   []int

	shapesChange bool
	background   sync.WaitGroup
	specialising *job
}

// job is a plan that is being specialised.
type job struct {
	of   int
	done chan struct{}
	plan *driver.Plan
	err  error
}

// Serve plans for one model until its input ends or ctx does. What is wrong with the model goes to the client.
func Serve(ctx context.Context, path string, config driver.Config, in io.Reader, out io.Writer) error {
	s := server{out: bufio.NewWriterSize(out, 64<<10), plans: map[int]*driver.Plan{}, sent: map[*weights.Segment]bool{}}
	if err := errors.Join(s.send(map[string]int{"protocol": protocol}), s.out.Flush()); err != nil {
		return err
	}
	decoder := json.NewDecoder(in)
	hello, err := s.open(path, config, decoder)
	if s.planner != nil {
		defer func() { _ = s.planner.Close() }() // nothing is left to lose
	}
	if err != nil {
		return errors.Join(s.send(greeting{Error: err.Error()}), s.out.Flush())
	}
	collectOften()
	defer s.background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	requests := make(chan request)
	s.requests, s.offered = requests, map[*weights.Segment]*cache.Large{}
	go func() {
		defer cancel()
		for {
			var r request
			if decoder.Decode(&r) != nil {
				return
			}
			select {
			case requests <- r:
			case <-ctx.Done():
				return
			}
		}
	}()
	err = s.send(hello)
	for err == nil && s.out.Flush() == nil {
		select {
		case r := <-requests:
			if err = s.answer(ctx, r); s.shapesChange {
				collectSeldom()
			}
		case <-ctx.Done():
			return nil
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (s *server) send(message any) error { return json.NewEncoder(s.out).Encode(message) }

// answer fails only if the client can no longer be told.
func (s *server) answer(ctx context.Context, r request) error {
	for _, id := range r.Release {
		s.release(s.plans[id])
		delete(s.plans, id)
	}
	var response reply
	made, err := s.handle(ctx, r, &response)
	if err == nil && made != nil {
		s.shapesChange = s.shapesChange || made.Shared
		if response.Plan, err = s.describe(ctx, made); err != nil {
			s.release(made)
		}
	}
	if err != nil {
		response = reply{Error: err.Error(), Invalid: errors.Is(err, driver.ErrUnknownTensor)}
	}
	response.Freed, s.freed = s.freed, nil
	if err := s.send(response); err != nil || response.Plan == nil {
		return err
	}
	if err := s.settleOffers(ctx); err != nil {
		return err
	}
	return s.sendWeights(ctx, made)
}

// settleOffers hears which files of packed weights the client has read. It checks them as it does so.
func (s *server) settleOffers(ctx context.Context) error {
	if len(s.offered) == 0 {
		return nil
	}
	if err := s.out.Flush(); err != nil {
		return err
	}
	select {
	case r := <-s.requests:
		for g, entry := range s.offered {
			if s.sent[g] = !slices.Contains(r.Unread, g.ID); s.sent[g] {
				_ = entry.Close() // it was not even read
			} else {
				entry.Discard()
			}
		}
		clear(s.offered)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *server) handle(ctx context.Context, r request, response *reply) (_ *driver.Plan, err error) {
	first := driver.Request{Inputs: bundle.Types(r.Inputs), Outputs: r.Outputs}
	switch known := s.plans[r.Plan]; {
	case r.Op == "first":
		return s.planner.Plan(ctx, first, driver.AsNeeded)
	case r.Op == "next" && known != nil:
		needed := make([]*tensor.Tensor, len(r.Needed))
		for i, v := range r.Needed {
			needed[i] = &tensor.Tensor{Type: tensor.Type(v.Type), Data: v.Data}
		}
		return s.planner.Plan(ctx, known.Following(needed), driver.AsNeeded)
	case r.Op == "specialise" && known != nil:
		return s.specialise(ctx, r.Plan, known)
	case r.Op == "tensors":
		response.Names, err = s.planner.TensorNames(ctx, first)
		return nil, err
	case r.Op == "outputs":
		response.Outputs, err = s.planner.InferOutputs(ctx)
		return nil, err
	case r.Op == "weights":
		return nil, s.weights(r.Outputs, response)
	}
	return nil, fmt.Errorf("cannot %s plan %d", r.Op, r.Plan)
}

func (s *server) weights(wanted []string, response *reply) error {
	named, err := s.planner.Weights()
	for name, weight := range named {
		if len(wanted) == 0 {
			response.Names = append(response.Names, name)
		} else if name == wanted[0] {
			response.Weight = &value{bundle.StoredTypes([]tensor.Type{weight.Type})[0], weight.Data}
		}
	}
	return err
}

// specialise works on one plan at a time, and returns nothing until it has finished the one asked for.
func (s *server) specialise(ctx context.Context, id int, shared *driver.Plan) (*driver.Plan, error) {
	if j := s.specialising; j != nil {
		select {
		case <-j.done:
		default:
			return nil, nil
		}
		s.specialising = nil
		if j.of == id {
			return j.plan, j.err
		}
		// Its kernels are in the cache now, so if it is asked for again it will be ready at once.
		s.release(j.plan)
	}
	j := &job{of: id, done: make(chan struct{})}
	s.specialising = j
	s.background.Go(func() {
		defer close(j.done)
		j.plan, j.err = s.planner.Plan(cc.Quietly(ctx), shared.Request, driver.Specialised)
	})
	return nil, nil
}

func (s *server) release(p *driver.Plan) {
	if p == nil {
		return
	}
	for _, segment := range s.planner.Release(p) {
		delete(s.sent, segment)
		s.freed = append(s.freed, segment.ID)
	}
}

func (s *server) describe(ctx context.Context, p *driver.Plan) (_ *plan, err error) {
	described := &plan{
		Reads: p.Reads, Needs: p.Needs, Outputs: bundle.StoredTypes(p.Outputs), Shared: p.Shared,
		Only: s.planner.IsOnly(p), Cost: p.Cost(),
	}
	described.Quantization = s.planner.Quantization()
	if t := p.Table; t != nil {
		if s.runtime == "" {
			if s.runtime, err = s.planner.RuntimeLibrary(ctx); err != nil {
				return nil, err
			}
		}
		c := &code{
			Runtime: s.runtime, Libraries: append([]driver.Library{}, p.Libraries...), Kernels: p.Kernels,
			Labels: []string{}, Segments: []segment{},
			Table: tensor.Of(tensor.Shape{len(t.Words)}, t.Words).Data, ArenaBytes: t.ArenaBytes, Threads: t.Threads,
		}
		for _, call := range t.Calls {
			c.Labels = append(c.Labels, call.Label())
		}
		for _, g := range p.Segments {
			listed := segment{ID: g.ID, Size: g.Size, InPlace: g.InPlace}
			if g.InPlace != nil {
				s.sent[g] = true
			} else if !s.sent[g] {
				if entry := s.planner.Packed(ctx, p, g); entry != nil {
					listed.File, listed.Checksum, s.offered[g] = []byte(entry.Name()), entry.Checksum, entry
				}
			}
			c.Segments = append(c.Segments, listed)
		}
		described.Code, p.Table = c, nil // the client keeps that, and every collection here would scan it
	}
	s.lastID++
	s.plans[s.lastID], described.ID = p, s.lastID
	return described, nil
}

func (s *server) sendWeights(ctx context.Context, p *driver.Plan) error {
	for _, segment := range p.Segments {
		if !s.sent[segment] {
			s.sent[segment] = true
			chunks := &chunkWriter{out: s.out, segment: segment.ID}
			if err := segment.Write(ctx, chunks, 0, s.planner.Evict); err != nil {
				return err
			}
		}
		segment.Forget()
	}
	return binary.Write(s.out, binary.NativeEndian, chunkHeader{})
}
