package tenstorrent

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/capbench/capbench/internal/problem"
)

const (
	patienceVariable = "CAPBENCH_TT_WATCHDOG"
	// stepsPerPatience is how many queued steps double the watchdog's patience: a second each, on a card.
	stepsPerPatience = 300
	// exitGrace is how long a worker that has closed its pipes may take to exit.
	exitGrace = 5 * time.Second
)

var errClosed = errors.New("the session is closed")

func readPatience(usual time.Duration) (time.Duration, error) {
	text := os.Getenv(patienceVariable)
	if text == "" {
		return usual, nil
	}
	patience, err := time.ParseDuration(text)
	if err != nil || patience <= 0 {
		return 0, problem.BadInput("%s is %q: give a time such as 90s or 10m, or unset it", patienceVariable, text)
	}
	return patience, nil
}

// A worker is our end of the protocol, under a watchdog: no read or write waits for ever. After the first failure
// the process is gone, and every call returns that failure.
type worker struct {
	*process
	reader   *bufio.Reader
	patience time.Duration
	failure  error

	backlog int // steps that the device may still have to run
	waits   int // round trips so far
	replays int // as of the last reply
}

func startWorker(python string, on chip) (*worker, error) {
	p, err := startProcess(python, on)
	if err != nil {
		return nil, err
	}
	return &worker{process: p, reader: bufio.NewReader(p.replies), patience: on.patience}, nil
}

// send queues a command.
func (w *worker) send(c command) error {
	if w.failure != nil {
		return w.failure
	}
	line, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if err = w.commands.SetWriteDeadline(w.deadline()); err == nil {
		_, err = w.commands.Write(append(line, '\n'))
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return w.fail(w.explain(c.Op, err))
	case err != nil:
		_, said := w.receive(c.Op, nil) // the worker has gone, and may have said why
		return cmp.Or(said, w.fail(err))
	}
	return nil
}

// call sends a command and waits for its reply, whose bytes must fill payload.
func (w *worker) call(op string, with args, payload []byte) (reply, error) {
	if err := w.send(command{Op: op, Args: with, Wait: true}); err != nil {
		return reply{}, err
	}
	return w.receive(op, payload)
}

// await is call, for a command that the worker answers only when the device has run all that was queued.
func (w *worker) await(op string, with args, payload []byte) (reply, error) {
	defer func() { w.backlog = 0 }()
	return w.call(op, with, payload)
}

func (w *worker) receive(op string, payload []byte) (r reply, err error) {
	if err = w.replies.SetReadDeadline(w.deadline()); err == nil {
		r, err = readReply(w.reader, payload)
	}
	switch {
	case err != nil:
		return r, w.fail(w.explain(op, err))
	case r.Refused:
		return r, w.fail(problem.Refused("%s", r.Error))
	case r.Error != "":
		return r, w.fail(fmt.Errorf("the ttnn worker failed at %s", r.Error))
	}
	w.waits, w.replays = w.waits+1, r.Replays
	return r, nil
}

func (w *worker) allowance() time.Duration {
	return w.patience + w.patience/stepsPerPatience*time.Duration(w.backlog)
}

func (w *worker) deadline() time.Time { return time.Now().Add(w.allowance()) }

func (w *worker) explain(op string, err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the watchdog ended the ttnn worker, which had not got through %s after %s: reset the card, or raise %s if it was only slow",
			op, w.allowance().Round(time.Millisecond), patienceVariable)
	}
	if errors.As(err, new(garbled)) {
		return fmt.Errorf("the ttnn worker broke the protocol at %s: %w", op, err)
	}
	select {
	case <-w.Done():
		err = cmp.Or(w.Wait(), errors.New("exit status 0"))
	case <-time.After(exitGrace):
	}
	return fmt.Errorf("the ttnn worker ended before it got through %s (%w): its log says why", op, err)
}

func (w *worker) fail(err error) error {
	if w.failure == nil {
		w.failure = errors.Join(err, w.end())
	}
	return w.failure
}

// close lets the worker close the device, which a killed one would leave running.
func (w *worker) close() error {
	if w.failure != nil {
		return nil //nolint:nilerr // already reported
	}
	if _, err := w.await("close", nil, nil); err != nil {
		return err
	}
	var err error
	select {
	case <-w.Done():
		if err = w.Wait(); err != nil {
			err = fmt.Errorf("the ttnn worker failed as it exited (%w): its log says why", err)
		}
	case <-time.After(w.patience):
		err = w.explain("its exit", os.ErrDeadlineExceeded)
	}
	w.failure = errClosed
	return errors.Join(err, w.end())
}
