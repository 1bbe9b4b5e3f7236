package ladder

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/capbench/capbench/internal/spelling"
)

// slurmPatience is how long one of Slurm's commands may take.
const slurmPatience = 2 * time.Minute

// ownOptions are those of sbatch that the ladder sets, or that would make other than one run of one job.
var ownOptions = []string{"--array", "-a", "--wait", "-W", "--wrap", "--output", "-o", "--error", "-e", "--chdir", "-D", "--requeue", "--test-only"}

func (s *Slurm) validate() error {
	for i, option := range s.Options {
		name, _, _ := strings.Cut(option, "=")
		if len(name) > 2 && name[0] == '-' && name[1] != '-' {
			name = name[:2]
		}
		switch {
		case slices.Contains(ownOptions, name):
			return fmt.Errorf("slurm.options has %s, which would keep the ladder from following its job: remove it", name)
		case i == 0 && !strings.HasPrefix(option, "-"):
			return fmt.Errorf("slurm.options starts with %q: give sbatch's own flags, such as [--account=lab]", option)
		}
	}
	if count, err := strconv.Atoi(s.CPUs); s.CPUs != "" && (err != nil || count < 1) {
		return fmt.Errorf("slurm.cpus is %q: give a number, such as 8", s.CPUs)
	}
	if s.Platform != "" && strings.Count(platformOf(s.Platform), "/") != 1 {
		return fmt.Errorf("slurm.platform is %q: give a system and a processor, such as linux/arm64", s.Platform)
	}
	return nil
}

// flags returns the user's requests as arguments of sbatch.
func (s *Slurm) flags() (flags []string) {
	limit := s.Time
	if duration, ok := spelling.Duration(limit); ok && duration > 0 {
		limit = strconv.Itoa(int(math.Ceil(duration.Minutes())))
	}
	for _, flag := range [][2]string{{"partition", s.Partition}, {"cpus-per-task", s.CPUs}, {"gpus", s.GPUs}, {"gres", s.GRES}, {"time", limit}} {
		if flag[1] != "" {
			flags = append(flags, "--"+flag[0]+"="+flag[1])
		}
	}
	return append(flags, s.Options...)
}

// usualCPUs is enough for an engine, its server and capbench. Slurm's own default is one, on which an eager arm would
// have to share the core that it launches from, to the gain of a captured one.
const usualCPUs = 4

// cpuOption matches the options of sbatch that settle how many CPUs a job gets.
var cpuOption = regexp.MustCompile(`^(-c|--cpus-per-|--exclusive|--mincpus)`)

// defaultCPUs returns the flag for a job that names no number of CPUs. It asks for no more than every node has.
func (s *Slurm) defaultCPUs() []string {
	if s.CPUs != "" || slices.ContainsFunc(s.Options, cpuOption.MatchString) || os.Getenv("SBATCH_CPUS_PER_GPU")+os.Getenv("SBATCH_EXCLUSIVE") != "" {
		return nil
	}
	args := []string{"--noheader", "--exact", "--format=%c"}
	if s.Partition != "" {
		args = append(args, "--partition="+s.Partition)
	}
	text, _ := slurmCommand("", "sinfo", args...) // sbatch says so if the usual number is too many
	cpus := usualCPUs
	for word := range strings.FieldsSeq(text) {
		if count, err := strconv.Atoi(word); err == nil && count > 0 {
			cpus = min(cpus, count)
		}
	}
	return []string{"--cpus-per-task=" + strconv.Itoa(cpus)}
}

// literalPattern keeps sbatch from expanding a path. One backslash anywhere turns off its % codes.
func literalPattern(path string) string {
	if strings.Contains(path, `\`) {
		return strings.ReplaceAll(path, `\`, `\\`)
	}
	return strings.ReplaceAll(path, "%", "%%")
}

// slurmCommand runs to its end even while the ladder is being cancelled: a job must not be submitted unnoticed.
func slurmCommand(input, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), slurmPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	var stdout bytes.Buffer
	var stderr lastLines
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(input), &stdout, &stderr, time.Second
	// A user's own defaults for these commands could hide the job, or make sbatch wait for it.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SQUEUE_") || strings.HasPrefix(variable, "SINFO_") || strings.HasPrefix(variable, "SCANCEL_") || strings.HasPrefix(variable, "SBATCH_WAIT=")
	})
	switch err := cmd.Run(); {
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("there is no %s on the host's PATH: set the host's ssh to a login node, or its env to a PATH that has Slurm", name)
	case err != nil:
		return "", errors.New(cmp.Or(stderr.String(), name+": "+err.Error()))
	}
	return strings.TrimSpace(stdout.String()), nil
}

// A jobID is what "sbatch --parsable" prints: a number, and after a semicolon the cluster if there are several.
type jobID string

var jobIDLine = regexp.MustCompile(`(?m)^\d+(;\S+)?$`)

func (id jobID) command(name string, args ...string) (string, error) {
	number, cluster, _ := strings.Cut(string(id), ";")
	if cluster != "" {
		args = append(args, "--clusters="+cluster)
	}
	if name == "squeue" {
		number = "--jobs=" + number
	}
	return slurmCommand("", name, append(args, number)...)
}

// A jobState is a job as squeue shows it.
type jobState struct{ state, reason, dir string }

// forgotten is the state of a job that ended so long ago that Slurm no longer lists it.
const forgotten = "ENDED"

var endStates = []string{
	forgotten, "COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "DEADLINE", "REVOKED",
}

func (s jobState) ended() bool { return slices.Contains(endStates, s.state) }

func (id jobID) state() (jobState, error) {
	text, err := id.command("squeue", "--noheader", "--all", "--states=all", "--format=%T|%r|%Z")
	if err != nil && !strings.Contains(err.Error(), "Invalid job id") {
		return jobState{}, err
	}
	for line := range strings.Lines(text) {
		if fields := strings.SplitN(strings.TrimSpace(line), "|", 3); len(fields) == 3 {
			return jobState{fields[0], fields[1], fields[2]}, nil
		}
	}
	return jobState{state: forgotten}, nil
}

// cancel waits for the job to end, so that its device is free and its record whole.
func (id jobID) cancel() error {
	_, cancelErr := id.command("scancel")
	for deadline := time.Now().Add(campaignPatience); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
		if state, err := id.state(); err == nil && state.ended() {
			return nil
		}
	}
	if cancelErr != nil {
		return fmt.Errorf("job %s could not be cancelled (%w): run scancel %[1]s", id, cancelErr)
	}
	return nil
}
