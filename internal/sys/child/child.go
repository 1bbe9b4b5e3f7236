// Package child runs processes that leave nothing behind.
package child

import (
	"context"
	"crypto/rand"
	"errors"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// grace is how long a process has between SIGTERM and SIGKILL.
const grace = 2 * time.Second

// A Process is a running command, in a process group of its own.
type Process struct {
	pid  int
	mark string // a variable that it and all its descendants have
	done chan struct{}
	err  error
}

// Start starts cmd. When it exits, whatever is left in its process group is killed. On Linux so are descendants
// that left the group. All of them are killed, too, if this process dies.
func Start(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr, cmd.WaitDelay = attributes(), grace
	p, started := &Process{mark: "CAPBENCH_CHILD_" + rand.Text() + "=1", done: make(chan struct{})}, make(chan error)
	cmd.Env = append(cmd.Environ(), p.mark)
	go func() {
		// The signal on a parent's death follows the thread that forked, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := cmd.Start(); err != nil {
			started <- err
			return
		}
		p.pid = cmd.Process.Pid
		dismiss := guard(p.pid, p.mark)
		started <- nil
		if p.err = cmd.Wait(); errors.Is(p.err, exec.ErrWaitDelay) {
			p.err = nil // it succeeded, and only something that it left behind held its output open
		}
		p.killAll()
		dismiss()
		close(p.done)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the process, and returns what [exec.Cmd.Wait] does.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Family returns the process and its descendants, or off Linux nothing.
func (p *Process) Family() []int { return survivors(p.pid, p.mark) }

// Stop ends the process and its group, by force if it ignores SIGTERM, and waits.
func (p *Process) Stop() { p.StopWithin(grace) }

// StopWithin is Stop for a process that needs longer to shut down.
func (p *Process) StopWithin(patience time.Duration) {
	select {
	case <-p.done:
		return
	default:
	}
	// A descendant with neither the group nor the mark is known only by its parent, so it goes while that lives.
	for _, pid := range untraceable(p.pid, p.mark) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	p.signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(patience):
		p.killAll()
		<-p.done
	}
}

// killAll waits until they are gone, since a dying process still holds its device.
func (p *Process) killAll() {
	for deadline := time.Now().Add(5 * grace); ; time.Sleep(5 * time.Millisecond) {
		p.signal(syscall.SIGKILL)
		left := survivors(p.pid, p.mark)
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		if len(left) == 0 || time.Now().After(deadline) {
			return
		}
	}
}

func (p *Process) signal(signal syscall.Signal) { _ = syscall.Kill(-p.pid, signal) } // the group may be gone

// Run runs cmd to its end. If ctx ends first, Run stops it and returns the context's cause.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	p, err := Start(cmd)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		p.Stop()
		return context.Cause(ctx)
	}
}

// ErrNoFailure stands for the clean exit of a process that should have gone on.
var ErrNoFailure = errors.New("exit status 0")

// EndedByItself reports whether err is that of a process that exited, and was neither killed nor given up on.
func EndedByItself(err error) bool {
	exit, ended := errors.AsType[*exec.ExitError](err)
	return ended && exit.Exited() || errors.Is(err, ErrNoFailure)
}
