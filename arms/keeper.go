package arms

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/sys/child"
	"github.com/capbench/capbench/internal/tracing"
)

// A Keeper keeps a server up from one leg to the next, since it may take minutes to start. Its owner stops it before a
// leg that needs another process. A server's totals in its log cannot be read this way.
type Keeper struct {
	up  *running
	log passedLog
}

// IsUp reports whether the next leg would go on with a server that is already running.
func (k *Keeper) IsUp() bool { return k.up != nil }

// Stop ends the server, if there is one.
func (k *Keeper) Stop() {
	if k.up != nil {
		_ = k.up.stop(shutdownPatience) // no leg has a use for the rest of its log
		k.up = nil
	}
	k.log.held.Reset()
}

func (k *Keeper) run(ctx context.Context, s Server, request protocol.Request, log io.Writer) (outcome Outcome, err error) {
	wasUp := k.IsUp()
	if wasUp {
		fmt.Fprintln(log, "capbench: going on with the server of an earlier leg")
	}
	k.log.passTo(log)
	defer k.log.passTo(nil)
	if !wasUp {
		if k.up, err = s.start(ctx, request, &k.log); err != nil {
			return outcome, err
		}
	}
	outcome, err = k.up.serve(ctx, s, request)
	if wasUp && len(outcome.Generations) > 0 {
		outcome.Generations[0].LoadSeconds = 0
	}
	if err != nil && !errors.Is(err, ErrRefused) {
		_ = k.up.stop(failedPatience) // the leg is spoiled already
		k.up = nil
	}
	return outcome, err
}

// A passedLog sends a server's output to the log of the leg in progress. What comes between two legs goes to the later.
type passedLog struct {
	mutex sync.Mutex
	to    io.Writer
	held  bytes.Buffer
}

func (l *passedLog) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.to != nil {
		return l.to.Write(data)
	}
	l.held.Write(data[:min(len(data), maxKeptBytes-l.held.Len())])
	return len(data), nil
}

func (l *passedLog) passTo(log io.Writer) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.to = log
	if log != nil {
		_, _ = l.held.WriteTo(log) // a log reports its errors when it is closed
	}
}

// running is a server that capbench has started.
type running struct {
	*serverProcess
	url string
	out *output
}

func (s Server) start(ctx context.Context, request protocol.Request, log io.Writer) (*running, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	values := s.values(request)
	values["port"] = port
	cmd, err := s.filled(values).command()
	if err != nil {
		return nil, err
	}
	r := &running{url: "http://127.0.0.1:" + port, out: &output{generations: request.Repeat * len(request.Prompts)}}
	if r.out.patterns, err = compilePatterns(s.Patterns); err != nil {
		return nil, err
	}
	r.out.attach(cmd, log)
	cmd.Env = append(cmd.Env, tracing.Variables(ctx)...)
	if r.serverProcess, err = startServer(cmd); err != nil {
		return nil, err
	}
	return r, nil
}

// serve does the request, and gives up as soon as the server ends.
func (r *running) serve(ctx context.Context, s Server, request protocol.Request) (Outcome, error) {
	alive, died := context.WithCancelCause(ctx)
	defer died(nil)
	go func() {
		died(fmt.Errorf("the server ended before its work was done, with %w", cmp.Or(r.Wait(), child.ErrNoFailure)))
	}()
	outcome, err := s.ask(alive, r.url, sync.OnceValue(r.Family), request)
	if err != nil {
		select { // a broken stream is often the first sign of a crash, whose exit status says more
		case <-alive.Done():
		case <-time.After(10 * healthInterval):
		}
	}
	if ctx.Err() == nil && alive.Err() != nil {
		err = context.Cause(alive)
	}
	return outcome, err
}
