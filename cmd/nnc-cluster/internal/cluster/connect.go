// Package cluster runs training's episodes on Temporal.
//
// The trainer learns in its own process, from its own checkpoint. For each batch of episodes it starts a short
// workflow, so no history grows with the length of a run. An episode is an activity, whose argument and
// result are references into the store.
package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/nnc/nnc/cmd/nnc-cluster/internal/store"
)

const dialLimit = 5 * time.Second

// A Connection is a process's hold on the server and the store.
type Connection struct {
	client   client.Client
	options  client.Options
	store    *store.Store
	build    string // the hash of this program
	identity string // of this process
}

// Connect takes its other settings, and the address if that is empty,
// from Temporal's environment variables and profile.
func Connect(ctx context.Context, address, storeLocation string) (_ *Connection, err error) {
	c := &Connection{}
	if c.options, err = envconfig.LoadDefaultClientOptions(); err != nil {
		return nil, fmt.Errorf("the settings for Temporal: %w", err)
	}
	host, _ := os.Hostname()
	c.identity = fmt.Sprintf("%d@%s", os.Getpid(), host)
	c.options.HostPort = cmp.Or(address, c.options.HostPort, client.DefaultHostPort)
	c.options.Namespace = cmp.Or(c.options.Namespace, client.DefaultNamespace)
	c.options.Identity, c.options.Logger = c.identity, &sdkLogger{}
	c.options.ConnectionOptions.GrpcCompression = &client.GrpcCompressionNone{} // hashes do not compress

	var group sync.WaitGroup
	var serverErr, storeErr error
	group.Go(func() { serverErr = c.dial(ctx) })
	group.Go(func() { c.store, storeErr = store.Open(ctx, storeLocation) })
	c.build, err = hashProgram()
	group.Wait()
	if err := errors.Join(serverErr, storeErr, err); err != nil {
		return nil, errors.Join(cmp.Or(ctx.Err(), err), c.Close())
	}
	return c, nil
}

func (c *Connection) dial(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	if c.client, err = client.DialContext(ctx, c.options); err != nil {
		return c.unreachable(err)
	}
	request := &workflowservice.DescribeNamespaceRequest{Namespace: c.options.Namespace}
	_, err = c.client.WorkflowService().DescribeNamespace(ctx, request)
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		return fmt.Errorf("the Temporal server at %s has no namespace %q: set TEMPORAL_NAMESPACE",
			c.options.HostPort, c.options.Namespace)
	} else if err != nil {
		return c.unreachable(err)
	}
	return nil
}

func (c *Connection) unreachable(err error) error {
	return fmt.Errorf("cannot reach the Temporal server at %s: %v", c.options.HostPort, err)
}

// Close ends the connection.
func (c *Connection) Close() error {
	if c.client != nil {
		c.client.Close()
	}
	if c.store != nil {
		return c.store.Close()
	}
	return nil
}

// hashProgram stands for nnc's version.
// Any change to the code may change an episode, and a build from a clone has no other.
func hashProgram() (_ string, err error) {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, program.Close()) }()
	hash := sha256.New()
	_, err = io.Copy(hash, program)
	return fmt.Sprintf("%x", hash.Sum(nil)[:6]), err
}

// sdkLogger passes on the SDK's warnings, one in a while: in an outage every poller repeats its own.
type sdkLogger struct {
	mutex sync.Mutex
	last  time.Time
}

// A worker reports its own errors, and it is no news that a process is stopping or that another copy of an episode won.
var routine = regexp.MustCompile(
	`^Activity error|^RecordActivityHeartbeat|^ShutdownWorker|context canceled|already completed`)

func (*sdkLogger) Debug(string, ...any) {}
func (*sdkLogger) Info(string, ...any)  {}

func (l *sdkLogger) Warn(message string, pairs ...any) { l.Error(message, pairs...) }

func (l *sdkLogger) Error(message string, pairs ...any) {
	for i := 0; i+1 < len(pairs); i += 2 {
		if key := pairs[i]; key == "Error" || key == "PanicError" {
			message += fmt.Sprint(" ", pairs[i+1])
		}
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !routine.MatchString(message) && time.Since(l.last) > 30*time.Second {
		l.last = time.Now()
		slog.Warn("Temporal: " + message)
	}
}
