// Host serves two built-in networks from devices that are each too small for the larger, which is therefore cut
// and pipelined. It then removes the smaller while the larger has requests waiting.
//
//	go run ./examples/host -trace trace.json
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/host"
)

func main() {
	trace := flag.String("trace", "", "write a Chrome trace to this file")
	flag.Parse()
	// Any two of the cores that the process may use will do.
	devices := []host.Device{{Cores: []int{0}, Memory: deviceMemory}, {Cores: []int{1}, Memory: deviceMemory}}
	if err := run(context.Background(), host.Config{Devices: devices, Trace: *trace}, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

const deviceMemory = 8 << 20

func run(ctx context.Context, config host.Config, out io.Writer) (err error) {
	manager, err := host.New(config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, manager.Close()) }()

	requests := map[string]host.Request{}
	for priority, name := range []string{"zoo:lenet", "zoo:encoder-0"} {
		placement, err := manager.Add(ctx, name, host.Network{Path: name})
		if err != nil {
			return err
		}
		for i, part := range placement.Copies[0] {
			_, _ = fmt.Fprintf(out, "%s: part %d takes %d KiB of device %d\n", name, i+1, part.Memory>>10, part.Device)
		}
		request := host.Request{Network: name, Priority: priority}
		for _, port := range placement.Inputs {
			zeros, err := compiler.NewRawTensor(port.DType, port.Shape, nil)
			if err != nil {
				return err
			}
			request.Inputs = append(request.Inputs, zeros)
		}
		requests[name] = request
	}

	var backlog []<-chan host.Result
	for range 20 {
		pending, err := manager.Submit(ctx, requests["zoo:encoder-0"])
		if err != nil { // a server would answer host.ErrQueueFull with "try again later"
			return err
		}
		backlog = append(backlog, pending)
	}
	outputs, err := manager.Run(ctx, requests["zoo:lenet"]) // its priority takes it past the backlog
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintln(out, "zoo:lenet gave", outputs[0])
	if err := manager.Remove("zoo:lenet"); err != nil {
		return err
	}
	for _, pending := range backlog {
		if result := <-pending; result.Err != nil {
			return result.Err
		}
	}
	_, err = fmt.Fprintf(out, "zoo:encoder-0 served %d requests\n", len(backlog))
	return err
}
