package arms

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/capbench/capbench/internal/leglog"
	"github.com/capbench/capbench/internal/sys/child"
)

// A serverProcess is a server that we started. We hold both ends of the pipe that it prints to, so that our word that it
// is being stopped comes exactly after all that it has printed until then.
type serverProcess struct {
	*child.Process
	read, write *os.File
	log         io.Writer
	copied      chan error
}

// startServer sends both of cmd's outputs to its Stdout.
func startServer(cmd *exec.Cmd) (_ *serverProcess, err error) {
	p := &serverProcess{log: cmd.Stdout, copied: make(chan error, 1)}
	if p.read, p.write, err = os.Pipe(); err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = p.write, p.write
	if p.Process, err = child.Start(cmd); err != nil {
		return nil, errors.Join(err, p.read.Close(), p.write.Close())
	}
	go func() {
		_, err := io.Copy(p.log, p.read)
		_, _ = io.Copy(io.Discard, p.read) // a log that cannot be written must not block the server
		p.copied <- err
	}()
	return p, nil
}

// stop ends the server, by force once patience has run out, and returns when all its output is in the log.
func (p *serverProcess) stop(patience time.Duration) error {
	select {
	case <-p.Done(): // its log should end with its own last words
	default:
		fmt.Fprintln(p.write, "\n"+leglog.Stopping)
		p.StopWithin(patience)
		fmt.Fprintln(p.write, "\n"+leglog.Stopped)
	}
	_ = p.write.Close()
	_ = p.read.SetReadDeadline(time.Now().Add(failedPatience)) // something that escaped may hold the pipe open
	err := <-p.copied
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = nil
	}
	return errors.Join(err, p.read.Close())
}
