package gym

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"sync"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/training"
)

// A request starts an episode, or answers its question.
type request struct {
	Run    *string  `json:"run"`
	Kinds  []string `json:"kinds"` // to ask about; the heuristic takes the others
	Dense  bool     `json:"dense"` // reward each step, and not only the last
	Choice int      `json:"choice"`
}

// A reply holds the reward of the last choice, and the next question unless the episode is over.
type reply struct {
	Reward  float64  `json:"reward"`
	Error   string   `json:"error,omitempty"`
	Kind    string   `json:"kind,omitempty"`
	Site    string   `json:"site"`
	Default int      `json:"default"`
	Names   []string `json:"names,omitempty"`
}

func serveSession(ctx context.Context, environment training.Environment, socket net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	requests := make(chan request)
	go func() { // reading on, it notices at once that a long compilation is no longer wanted
		defer close(requests)
		defer cancel()
		for lines := json.NewDecoder(socket); ; {
			var next request
			if lines.Decode(&next) != nil {
				return
			}
			select {
			case requests <- next:
			case <-ctx.Done():
				return
			}
		}
	}()
	for next := range requests {
		for start := &next; start != nil && start.Run != nil; {
			e := &episode{
				request: *start, environment: environment, out: socket, requests: requests,
				choices: map[training.Site]string{},
			}
			start = e.play(ctx)
		}
	}
}

type episode struct {
	request
	environment training.Environment
	out         io.Writer
	requests    <-chan request

	mutex     sync.Mutex
	choices   map[training.Site]string
	departed  bool     // the last choice was not the heuristic's
	paid      float64  // the rewards so far
	successor *request // that abandoned the episode
}

var errAbandoned = errors.New("the episode was abandoned")

// play returns the request that cut the episode short, if one did.
func (e *episode) play(ctx context.Context) *request {
	result, err := e.environment.Run(ctx, *e.Run, advisor.Func(func(q *advisor.Query) (int, error) {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		return e.ask(ctx, q)
	}))
	switch {
	case e.successor != nil:
	case err != nil:
		_ = e.send(reply{Error: err.Error()}, nil)
	case !isFinite(result.Reward):
		_ = e.send(reply{Error: fmt.Sprint("the reward is ", result.Reward)}, nil)
	default:
		_ = e.send(reply{Reward: result.Reward - e.paid}, nil)
	}
	return e.successor
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// recall gives the choice that was made at a site, or else the heuristic's.
func (e *episode) recall(q *advisor.Query) (choice int, wasMade bool) {
	name, wasMade := e.choices[training.Site{Kind: q.Schema.Kind, Name: q.Site}]
	if choice = slices.Index(q.Choices(), name); !wasMade || choice < 0 {
		return q.Default, false
	}
	return choice, true
}

func (e *episode) ask(ctx context.Context, q *advisor.Query) (int, error) {
	if e.successor != nil {
		return 0, errAbandoned
	}
	choice, wasMade := e.recall(q)
	if wasMade || len(q.Choices()) == 1 || !slices.Contains(e.Kinds, q.Schema.Kind) {
		return choice, nil
	}
	question := reply{Kind: q.Schema.Kind, Site: q.Site, Default: q.Default, Names: q.Choices()}
	if e.Dense && e.departed {
		question.Reward = e.payAhead(ctx)
	}
	if err := e.send(question, slices.Concat(q.Shared, slices.Concat(q.Options...))); err != nil {
		return 0, err
	}
	answer, isOpen := <-e.requests
	if !isOpen || answer.Run != nil {
		e.successor = &answer
		return 0, errAbandoned
	}
	if answer.Choice >= 0 && answer.Choice < len(q.Choices()) {
		e.choices[training.Site{Kind: q.Schema.Kind, Name: q.Site}] = q.Choices()[answer.Choice]
	}
	e.departed = answer.Choice != q.Default
	return answer.Choice, nil
}

// payAhead pays what the episode would earn if the heuristic took all its further decisions. If that fails, the next
// reward makes up for it.
func (e *episode) payAhead(ctx context.Context) (reward float64) {
	result, err := e.environment.Run(ctx, *e.Run, advisor.Func(func(q *advisor.Query) (int, error) {
		choice, _ := e.recall(q)
		return choice, nil
	}))
	if err == nil && isFinite(result.Reward) {
		reward, e.paid = result.Reward-e.paid, result.Reward
	}
	return reward
}

func (e *episode) send(r reply, values features.Values) error {
	line, err := json.Marshal(r)
	if err == nil {
		_, err = e.out.Write(features.Float32.Encode(append(line, '\n'), values))
	}
	return err
}
