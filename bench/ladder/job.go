package ladder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/capbench/capbench/internal/relay"
)

const (
	// The job's files are cheap to look at. squeue is not, on a large cluster, so it is asked ever less often.
	filePace      = 250 * time.Millisecond
	slowestSqueue = 30 * time.Second
	// controllerPatience is how long squeue may fail, as it does while Slurm's controller restarts.
	controllerPatience = 10 * time.Minute
	// filePatience is how long a network file system may take to show what a finished job wrote.
	filePatience = time.Minute
)

// The files of a job, in its cell's folder.
const (
	idFile   = "job"
	logFile  = "job.log"
	exitFile = "job.exit"
)

// A job is a campaign that Slurm runs, on a node that shares the cell's folder.
type job struct {
	*agent
	id      jobID
	said    *lastLines
	logRead int64
}

func (a *agent) runJob(ctx context.Context, args []string, said *lastLines) (code int, err error) {
	j := &job{agent: a, said: said}
	if err := j.clearEarlier(); err != nil || ctx.Err() != nil {
		return -1, err
	}
	if err := j.submit(args); err != nil {
		return -1, err
	}
	code, err = j.follow(ctx)
	if code < 0 { // it may still be queued or running
		if cancelErr := j.id.cancel(); cancelErr != nil {
			a.say(cancelErr.Error())
		}
	}
	return code, err
}

func (j *job) path(name string) string { return filepath.Join(j.dir, name) }

// clearEarlier cancels the job of an agent that was killed. Slurm reuses numbers, so the job's folder must match too.
func (j *job) clearEarlier() error {
	if text, err := os.ReadFile(j.path(idFile)); err == nil {
		id := jobID(text)
		if state, err := id.state(); err != nil {
			return err
		} else if !state.ended() && state.dir == j.dir {
			if err := id.cancel(); err != nil {
				return err
			}
		}
	}
	for _, name := range []string{idFile, logFile, exitFile} {
		if err := os.Remove(j.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// jobScript passes SIGTERM on and outlives it. Slurm may signal the script alone, and ends the job when that exits, so the
// campaign would otherwise write no verdict. A wait that a signal cuts short is repeated.
const jobScript = `#!/bin/sh
trap 'signalled=1; kill -TERM $! 2>/dev/null' TERM
(
cd %s || exit 125
%sexport %s=%s
exec %s >/dev/null
) &
while signalled=; wait $!; code=$?; [ -n "$signalled" ] && kill -0 $! 2>/dev/null; do :; done
echo $code >%s
exit $code
`

func (j *job) script(args []string) (string, error) {
	workDir, err := os.Getwd()
	return fmt.Sprintf(jobScript, quote(workDir), setupScript(j.JobSetup), relay.Variable, quote(j.failureFile()), quoteAll(args), quote(j.path(exitFile))), err
}

func (j *job) submit(args []string) error {
	script, err := j.script(args)
	if err != nil {
		return err
	}
	log := literalPattern(j.path(logFile))
	// The last of two flags wins. A requeued job would start over on another device.
	text, err := slurmCommand(script, "sbatch", slices.Concat([]string{"--job-name=capbench", "--nodes=1", "--export=ALL"}, j.Slurm.defaultCPUs(), j.Slurm.flags(),
		[]string{"--parsable", "--no-requeue", "--chdir=" + j.dir, "--output=" + log, "--error=" + log})...)
	if err != nil {
		return err
	}
	j.id = jobID(jobIDLine.FindString(text))
	if j.id == "" {
		return fmt.Errorf("sbatch gave no job's number, but %.200q: check the host's slurm.options", text)
	}
	j.say("submitted as Slurm job " + string(j.id))
	_ = os.WriteFile(j.path(idFile), []byte(j.id), 0o600) // it matters only if this process is killed
	return nil
}

// follow relays the job's log until it ends, and returns the campaign's exit code, or -1 if there is none.
func (j *job) follow(ctx context.Context) (code int, err error) {
	var shown jobState
	answered, nextAsk, gap := time.Now(), time.Now().Add(time.Second), time.Second
	for pause(ctx, filePace) {
		if code, ended := j.poll(); ended {
			return code, j.explain(code)
		}
		if time.Now().Before(nextAsk) {
			continue
		}
		state, err := j.id.state()
		nextAsk, gap = time.Now().Add(gap), min(gap*3/2, slowestSqueue)
		switch {
		case err != nil && time.Since(answered) > controllerPatience:
			return -1, err
		case err != nil:
			continue
		case state.ended():
			return j.afterEnd(ctx, state)
		case state != shown && state.state != "RUNNING" && state.reason != "None":
			j.say(fmt.Sprintf("Slurm job %s is %s: %s", j.id, strings.ToLower(state.state), state.reason))
		}
		answered, shown = time.Now(), state
	}
	return -1, nil
}

// poll relays what is new in the log, and returns the exit code if the job has written one.
func (j *job) poll() (code int, ended bool) {
	text, _ := os.ReadFile(j.path(exitFile)) // before the log, so that the log is whole if this is there
	if log, err := os.Open(j.path(logFile)); err == nil {
		if _, err := log.Seek(j.logRead, io.SeekStart); err == nil {
			read, _ := io.Copy(j.said, log) // the next poll gets the rest
			j.logRead += read
		}
		_ = log.Close()
	}
	code, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return code, err == nil
}

// afterEnd deals with a job that left the queue before its exit code was seen.
func (j *job) afterEnd(ctx context.Context, state jobState) (code int, err error) {
	// Slurm's reason shows whether the script ran to its last line.
	wrote := state.state == "COMPLETED" || state.state == forgotten || state.reason == "NonZeroExitCode"
	for deadline := time.Now().Add(filePatience); ; {
		if code, ended := j.poll(); ended {
			return code, j.explain(code)
		}
		if !wrote || time.Now().After(deadline) || !pause(ctx, filePace) {
			break
		}
	}
	if _, err := os.Stat(j.path(logFile)); err != nil && state.state != "CANCELLED" {
		return -1, fmt.Errorf("job %s ended as %s and left no log: check that the host's scratch is a folder that Slurm's nodes share", j.id, state.state)
	}
	return -1, fmt.Errorf("job %s ended as %s before its campaign did", j.id, state.state)
}

// cannotExecute is a shell's exit code for a program that is not for this processor.
const cannotExecute = 126

// explain returns what only Slurm knows about a campaign that stopped early.
func (j *job) explain(code int) error {
	if code == cannotExecute {
		return fmt.Errorf("the node cannot run capbench (%s): if it has another processor, set slurm.platform and list a build for it", j.said)
	}
	if code > 1 {
		for line := range strings.Lines(j.tailOfLog()) {
			// Such as "*** JOB 7 ON node CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***".
			if _, notice, found := strings.Cut(line, "*** JOB "); found {
				return fmt.Errorf("ended by Slurm: job %s", strings.Trim(notice, "* \n"))
			}
		}
	}
	return nil
}

func (j *job) tailOfLog() string {
	const most = 64 << 10
	log, err := os.Open(j.path(logFile))
	if err != nil {
		return ""
	}
	defer log.Close()
	text, _ := io.ReadAll(io.NewSectionReader(log, max(j.logRead-most, 0), most)) // it only improves a message
	return string(text)
}
