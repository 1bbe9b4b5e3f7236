package ladder

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/relay"
	"github.com/capbench/capbench/internal/sys/child"
	"github.com/capbench/capbench/internal/sys/home"
	"github.com/capbench/capbench/records"
)

// campaignPatience is how long a campaign has to stop its leg and write its verdict.
const campaignPatience = 20 * time.Second

// An agent runs one cell on its host, in a folder that lasts until the ladder has the result.
type agent struct {
	order
	self    string
	dir     string
	shipper shipper
	stop    context.CancelFunc
}

// Serve is the agent of one cell: it takes an order from a ladder on in, and answers on out. self is the path of
// this capbench. The caller must keep SIGPIPE from ending the process, or a Slurm job could be left behind.
func Serve(ctx context.Context, self string, in io.Reader, out io.Writer) error {
	lines := bufio.NewReader(in)
	a := &agent{self: self, shipper: shipper{out: out}}
	text, err := lines.ReadBytes('\n')
	if err != nil || json.Unmarshal(text, &a.order) != nil || a.Protocol != protocol {
		return problem.BadInput("the capbench on the host is not of the ladder's version: install that, or remove the host's capbench key")
	}
	ctx, a.stop = context.WithCancel(ctx)
	defer a.stop()
	forget := make(chan bool, 1)
	go func() {
		for {
			line, err := lines.ReadString('\n')
			a.stop()
			if err != nil || line == forgetLine+"\n" {
				forget <- err == nil
				return
			}
		}
	}()

	files, commits := codeOf(ctx, a.Engines)
	stamp := hashOf(stampOf(ctx, append(a.Inputs, Input{Path: self}, Input{Path: a.JobProgram})), commits)
	code := hashOf(stamp, files)
	addModels(ctx, files, a.Engines)
	if err := ctx.Err(); err != nil {
		return err
	}
	if stamp == a.Finished && stillHolds(ctx, a.FinishedFiles, files) {
		return writeEvent(out, event{Unchanged: true})
	}
	if a.Finished != "" {
		a.say("running it again: capbench, an engine or the model has changed on the host")
	}
	lock, err := a.claim(ctx, code)
	if err != nil {
		return err
	}
	defer lock.Close()
	outcome := a.attempt(ctx)
	outcome.Stamp, outcome.Files = stamp, a.filesUsed(ctx, files, outcome.ID)
	if err := cmp.Or(a.shipper.ship(true), writeEvent(out, event{End: outcome})); err != nil {
		return err
	}
	select {
	case safe := <-forget:
		if safe {
			// NFS cannot remove an open file, and once the lock is closed another agent may take the folder's name.
			spent := fmt.Sprint(a.dir, ".spent.", os.Getpid())
			return errors.Join(os.Rename(a.dir, spent), lock.Close(), os.RemoveAll(spent))
		}
	case <-time.After(10 * time.Minute):
	}
	return nil
}

// claim makes the cell's folder and locks it. An agent that has not yet noticed a lost connection may hold it.
func (a *agent) claim(ctx context.Context, stamp string) (_ io.Closer, err error) {
	if a.dir, err = filepath.Abs(filepath.Join(home.Expand(a.Scratch), "cells", hashOf(a.Key, stamp))); err != nil {
		return nil, err
	}
	a.shipper.dir = filepath.Join(a.dir, "record")
	for waiting := false; ; waiting = true {
		lock, taken := flock.New(filepath.Join(a.dir, "lock")), false
		if err = os.MkdirAll(a.dir, 0o700); err == nil {
			taken, err = lock.TryLock()
		}
		if taken {
			err = cmp.Or(os.WriteFile(a.campaignFile(), []byte(a.Campaign), 0o600), a.Origin.Write(a.originFile()))
			if err == nil {
				return lock, nil
			}
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%w: set the host's scratch to a folder that you can write to and lock", err), lock.Close())
		}
		if !waiting {
			a.say("waiting: an earlier ladder is still running this cell in " + a.dir)
		}
		if !pause(ctx, 200*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

func (a *agent) campaignFile() string { return filepath.Join(a.dir, "campaign.yaml") }

func (a *agent) originFile() string { return filepath.Join(a.dir, "origin.json") }

func (a *agent) failureFile() string { return filepath.Join(a.dir, "failure.json") }

// latest returns the newest campaign in the cell's folder, or an empty one.
func (a *agent) latest() *records.Entry {
	if entries, _, _ := records.List(a.shipper.dir); len(entries) > 0 { // at first there is no record
		return entries[len(entries)-1]
	}
	return &records.Entry{}
}

// attempt takes up what an earlier agent left, where it can, and else starts a campaign.
func (a *agent) attempt(ctx context.Context) *attempt {
	left := a.latest()
	if left.ID != "" && !a.Again {
		if left.Status() != records.Incomplete {
			return &attempt{ID: left.ID}
		}
		// A campaign never leaves its device. Another job, or another login under one name, may get a different one.
		if hostname, _ := os.Hostname(); a.Slurm == nil && hostname == left.Campaign.Host.Name {
			resumed := a.run(ctx, "--resume", left.ID)
			resumed.ID = left.ID
			if !resumed.Rejected {
				return resumed
			}
			a.say("starting afresh, as campaign " + left.ID + " cannot be resumed")
		}
	}
	outcome := a.run(ctx)
	if id := a.latest().ID; id != left.ID {
		outcome.ID = id
	}
	return outcome
}

func (a *agent) run(ctx context.Context, flags ...string) *attempt {
	start, program := a.runHere, a.self
	if a.Slurm != nil {
		start, program = a.runJob, cmp.Or(home.Expand(a.JobProgram), a.self)
	}
	// A campaign prints a line just before each leg, so the last leg is sent while the next one loads.
	said := &lastLines{each: func(line string) {
		text, isStep := relay.ReadStep(line)
		if a.shipper.ship(false) != nil || writeEvent(a.shipper.out, event{Said: text, Step: isStep}) != nil {
			a.stop()
		}
	}}
	_ = os.Remove(a.failureFile()) // an agent that was killed may have left one
	code, err := start(ctx, append([]string{program, "run", a.campaignFile(), "--record", a.shipper.dir, "--" + relay.OriginFlag, a.originFile()}, flags...), said)
	outcome := exited(code, relay.ReadFailure(a.failureFile()), said)
	switch {
	case ctx.Err() != nil && code != 0:
		return &attempt{Message: cancelled}
	case err != nil:
		return &attempt{Message: err.Error()}
	}
	// The user never wrote this campaign file, and will look for logs in the ladder's record.
	outcome.Message = strings.NewReplacer(a.campaignFile()+": ", "", a.shipper.dir, a.Record).Replace(outcome.Message)
	return outcome
}

func (a *agent) runHere(ctx context.Context, args []string, said *lastLines) (code int, err error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stderr, cmd.Env = said, append(os.Environ(), relay.Variable+"="+a.failureFile())
	process, err := child.Start(cmd)
	if err != nil {
		return -1, err
	}
	select {
	case <-process.Done():
	case <-ctx.Done():
		process.StopWithin(campaignPatience)
	}
	code = cmd.ProcessState.ExitCode()
	if code < 0 {
		return code, fmt.Errorf("capbench run was ended from outside (%w): see whether the host ran out of memory", process.Wait())
	}
	return code, nil
}

// say stops the campaign if nobody is listening any more.
func (a *agent) say(line string) {
	if writeEvent(a.shipper.out, event{Said: line}) != nil {
		a.stop()
	}
}

// pause reports false if ctx ended first.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
