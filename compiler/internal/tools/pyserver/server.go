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
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/cpu/weights"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/run/driver"
)

type server struct {
	planner  *driver.Planner
	catalog  *driver.Catalog
	out      *bufio.Writer
	requests <-chan request

	sent    map[*weights.Segment]bool
	offered map[*weights.Segment]*cache.Large // with the reply in progress
	freed   []int

	background sync.WaitGroup
	baking     *job
}

// job is a shape that is being baked.
type job struct {
	done  chan struct{}
	plans []*driver.Plan
	err   error
}

// Serve plans for one model until its input ends or ctx does. What is wrong with the model goes to the client.
func Serve(ctx context.Context, path string, config driver.Config, in io.Reader, out io.Writer) error {
	s := server{out: bufio.NewWriterSize(out, 64<<10), sent: map[*weights.Segment]bool{}}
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
	s.catalog = driver.NewCatalog(s.planner)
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
			err = s.answer(ctx, r)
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
	var response reply
	made, err := s.handle(ctx, r, &response)
	if err == nil && made != nil {
		err = s.publish(ctx, made, &response)
	}
	if err != nil {
		response = reply{Error: err.Error(), Invalid: errors.Is(err, driver.ErrUnknownTensor)}
		response.Stale = errors.Is(err, driver.ErrStale)
	}
	response.Freed, s.freed = s.freed, nil
	if err := s.send(response); err != nil || response.Plans == nil {
		return err
	}
	if err := s.settleOffers(ctx); err != nil {
		return err
	}
	if !made[0].Shared { // those come often
		defer rest()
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

func (s *server) handle(ctx context.Context, r request, response *reply) (_ []*driver.Plan, err error) {
	run := native.Progress{Inputs: bundle.Types(r.Inputs), After: r.After, Needs: r.Needs}
	switch r.Op {
	case "plan":
		plan, err := s.catalog.Next(ctx, r.Outputs, run)
		return []*driver.Plan{plan}, err
	case "hot":
		return s.bake(ctx, run)
	case "tensors":
		response.Names, err = s.planner.TensorNames(ctx, driver.Request{Inputs: run.Inputs})
		return nil, err
	case "outputs":
		response.Outputs, err = s.planner.InferOutputs(ctx)
		return nil, err
	case "weights":
		return nil, s.weights(r.Outputs, response)
	}
	return nil, fmt.Errorf("there is no request %q", r.Op)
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

// bake works on one shape at a time.
func (s *server) bake(ctx context.Context, run native.Progress) ([]*driver.Plan, error) {
	if j := s.baking; j != nil {
		select {
		case <-j.done:
			s.baking = nil
			return j.plans, j.err
		default:
		}
	} else if s.catalog.IsDue(run) {
		j := &job{done: make(chan struct{})}
		s.baking = j
		s.background.Go(func() {
			defer close(j.done)
			j.plans, j.err = s.catalog.Bake(cc.Quietly(ctx), run)
		})
	}
	return nil, nil
}

func (s *server) release(plans []*driver.Plan) {
	for _, p := range plans {
		for _, segment := range s.planner.Release(p) {
			delete(s.sent, segment)
			s.freed = append(s.freed, segment.ID)
		}
	}
}

// publish lists the stages of one run, and describes them.
func (s *server) publish(ctx context.Context, plans []*driver.Plan, response *reply) (err error) {
	if response.Runtime, err = s.planner.RuntimeLibrary(ctx); err != nil {
		s.release(plans)
		return err
	}
	s.release(s.catalog.Add(plans...))
	for _, p := range s.catalog.List() {
		response.Listed = append(response.Listed, p.Number)
	}
	for _, p := range plans {
		response.Plans = append(response.Plans, s.describe(ctx, p))
	}
	response.Only = len(response.Listed) == 1 && s.planner.IsOnly(plans[0])
	response.Outputs, response.Quantization = plans[len(plans)-1].Outputs(), s.planner.Quantization()
	return nil
}

func (s *server) describe(ctx context.Context, p *driver.Plan) plan {
	bytesOf := func(words []int64) []byte { return tensor.Of(tensor.Shape{len(words)}, words).Data }
	described := plan{
		Number: p.Number, Terms: bytesOf(p.Terms), Table: bytesOf(p.Words), Libraries: p.Libraries, Kernels: p.Kernels,
		Threads: p.Threads, IsLean: p.IsLean, StateBytes: p.StateBytes, FirstCall: p.FirstCall,
	}
	for _, call := range p.Calls {
		described.Labels = append(described.Labels, call.Label())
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
		described.Segments = append(described.Segments, listed)
	}
	return described
}

func (s *server) sendWeights(ctx context.Context, plans []*driver.Plan) error {
	for _, p := range plans {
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
	}
	return errors.Join(binary.Write(s.out, binary.NativeEndian, chunkHeader{}), s.out.Flush())
}
