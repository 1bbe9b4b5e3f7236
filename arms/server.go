package arms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/capbench/capbench/arms/internal/completions"
	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

const (
	healthInterval = 50 * time.Millisecond
	// shutdownPatience lets a server that did its work close its device and print its totals.
	shutdownPatience = 8 * time.Second
	failedPatience   = 2 * time.Second
)

// Server streams completions from a server. It starts the process for each leg, on a free loopback port, unless it
// has the URL of one that is already up.
type Server struct {
	Process
	records.Server
	Patterns    *records.Patterns // for replays and fatals in its log; may be nil
	Concurrency int               // requests in flight; 0 is 1
	Watch       *Watch            // may be nil
	Keeper      *Keeper           // if not nil, it has the process, which outlives the leg
}

// Key returns the API key, or "" if there is none.
func (s Server) Key() string {
	return s.variable(s.KeyVariable)
}

// Check implements [Runner].
func (s Server) Check(request protocol.Request) error {
	if err := s.checkChanges(request); err != nil {
		return err
	}
	p, err := compilePatterns(s.Patterns)
	switch address, bad := url.Parse(s.URL); {
	case err != nil:
		return err
	case p.timed():
		return problem.BadInput("a server's results come from its API: keep only replays and fatal in patterns")
	case s.KeyVariable != "" && s.Key() == "":
		return problem.BadInput("server.key_variable names a variable that is not set: export the key, and give the variable's name there")
	case s.Health != "" && !strings.HasPrefix(s.Health, "/"):
		return problem.BadInput("server.health is %q: give a path, such as /health", s.Health)
	case s.ReplayMetric != "" && !completions.IsSelector(s.ReplayMetric):
		return problem.BadInput(`server.replay_metric is %q: give a counter, such as passes_total{mode="graph"}`, s.ReplayMetric)
	case s.CaptureMetric != "" && !completions.IsSelector(s.CaptureMetric):
		return problem.BadInput("server.capture_metric is %q: give a counter, such as graph_captures_total", s.CaptureMetric)
	case s.MemoryMetric != "" && !completions.IsSelector(s.MemoryMetric):
		return problem.BadInput("server.memory_metric is %q: give a gauge in bytes, such as device_memory_bytes", s.MemoryMetric)
	case (s.URL == "") == (s.Args == nil):
		return problem.BadInput("a server needs either a command that starts it or server.url: give one of the two")
	case s.URL == "":
	case bad != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || address.RawQuery+address.Fragment != "":
		return problem.BadInput("server.url is not a server's address: write it as http://127.0.0.1:8000")
	case address.User != nil:
		return problem.BadInput("server.url has credentials in it, which would be recorded: use server.key_variable")
	default:
		return nil
	}
	if err := s.checkPlaceholders(request, serverPlaceholders); err != nil {
		return err
	}
	if !s.uses("port") {
		return problem.BadInput("its command does not say where to listen: put {port} in it, as in [--port, \"{port}\"]")
	}
	return nil
}

func (s Server) values(request protocol.Request) map[string]string {
	values := requestValues(request)
	values["concurrency"] = strconv.Itoa(max(s.Concurrency, 1))
	return values
}

// Processes implements [Runner].
func (s Server) Processes(request protocol.Request) []Process {
	if s.URL != "" {
		return nil
	}
	return []Process{s.filled(s.values(request))}
}

// Run implements [Runner].
func (s Server) Run(ctx context.Context, request protocol.Request, log io.Writer) (Outcome, error) {
	if s.URL != "" {
		fmt.Fprintf(log, "capbench: using the server at %s, whose own log is not here\n", s.URL)
		return s.ask(ctx, s.URL, nil, request)
	}
	if s.Keeper != nil {
		return s.Keeper.run(ctx, s, request, log)
	}
	server, err := s.start(ctx, request, log)
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := server.serve(ctx, s, request)
	if err != nil {
		return outcome, cmp.Or(err, server.stop(failedPatience), server.out.finish())
	}
	err = cmp.Or(server.stop(shutdownPatience), server.out.finish())
	if err == nil {
		err = server.out.countReplays(&outcome)
	}
	return outcome, err
}

// await returns once the server is healthy. Only one that we started may be slow to listen at all.
func (s Server) await(ctx context.Context, client *completions.Client) error {
	last := errors.New("it gave no answer")
	for wait := healthInterval / 10; ; wait = min(wait+wait/10, healthInterval) {
		err := client.Health(ctx, s.Health)
		switch refusal, answered := errors.AsType[*completions.StatusError](err); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("%w; the server never became healthy: %w", context.Cause(ctx), last)
		case answered && refusal.Status < http.StatusInternalServerError:
			return err
		case !answered && s.URL != "":
			return fmt.Errorf("no server answers at %s (%w): start it, or correct server.url", s.URL, err)
		}
		last = err
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}
