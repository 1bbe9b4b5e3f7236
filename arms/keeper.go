package arms

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/capbench/capbench/arms/protocol"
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
