package arms

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/sys/child"
	"github.com/capbench/capbench/internal/tracing"
)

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

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("finding a free port: %w", err)
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}
