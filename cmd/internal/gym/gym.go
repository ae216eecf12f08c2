// Package gym serves a corpus to the Python package's Gymnasium environments, which drive its episodes step by step.
//
// Each environment has a socket of its own, whose end it passes over a control socket. So all of a process's
// environments share the imported models, and nothing is timed while another compiles. On a socket, the lines are JSON:
//
//	> {"run":"MODULE"}      which abandons any episode that is under way
//	< {"kind":"fusion","site":"NAME","default":1,"names":["separate","fuse"],"reward":0}
//	< the site's features and then each option's, as float32, with no newline
//	> {"choice":0}
//	< {"reward":-0.1}       or {"error":"why"}, or the next question
package gym

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/training"
)

const protocol = 1

// Greet describes the environment in one line.
func Greet(out io.Writer, description training.Description) error {
	greeting := struct {
		Protocol  int                `json:"protocol"`
		Modules   []string           `json:"modules"`
		Decisions []*features.Schema `json:"decisions"`
	}{Protocol: protocol, Decisions: description.Schemas}
	for _, module := range description.Modules {
		greeting.Modules = append(greeting.Modules, module.Name)
	}
	return json.NewEncoder(out).Encode(greeting)
}

// Serve returns once the control socket or ctx has ended, and no episode runs any more.
func Serve(ctx context.Context, environment training.Environment, controlFile *os.File) error {
	connection, err := net.FileConn(controlFile)
	control, isUnix := connection.(*net.UnixConn)
	if !isUnix {
		return errors.Join(errors.New("standard input must be the socket that nnc.gym provides"), err)
	}
	var sessions sync.WaitGroup
	defer sessions.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = control.Close() })
	for {
		socket, err := accept(control)
		if ctx.Err() != nil || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		sessions.Go(func() { serveSession(ctx, environment, socket) })
	}
}

func accept(control *net.UnixConn) (net.Conn, error) {
	passed := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := control.ReadMsgUnix(make([]byte, 1), passed)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(passed[:n])
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(errors.New("no socket came; too many files may be open"), err)
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(descriptors[0]), "an environment's socket")
	defer func() { _ = file.Close() }()
	return net.FileConn(file)
}
