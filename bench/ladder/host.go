package ladder

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/capbench/capbench/internal/secrets"
)

const (
	defaultScratch = "~/.cache/capbench/ladder"
	defaultJobs    = 8
	maxAtOnce      = 64
)

// A Host is a place to run campaigns: the tags are the keys of a ladder file. Its paths are the host's own, and may
// start with "~/".
type Host struct {
	Name string `json:"name"`
	// SSH is a destination for the system's ssh. Without one, the host is this machine.
	SSH        string   `json:"ssh"`
	SSHOptions []string `json:"ssh_options"`
	// Slurm, if set, makes each campaign a job that is submitted from the host.
	Slurm *Slurm `json:"slurm"`

	Dir   string            `json:"dir"` // the campaigns' working folder
	Env   map[string]string `json:"env"`
	Setup string            `json:"setup"` // shell commands to run before each campaign

	Capbench string `json:"capbench"` // one that is installed there, to use instead of a copy of ours
	Scratch  string `json:"scratch"`  // for that copy, and for campaigns in progress
	AtOnce   *int   `json:"at_once"`  // the most campaigns to have running or queued
}

// Slurm is what to ask of sbatch.
type Slurm struct {
	Partition string   `json:"partition"`
	CPUs      string   `json:"cpus,omitempty"` // 4 if the nodes have that many
	GPUs      string   `json:"gpus"`           // such as 1 or h100:1
	GRES      string   `json:"gres"`           // such as gpu:1
	Time      string   `json:"time"`           // in Slurm's form, or a duration such as 2h
	Options   []string `json:"options"`
	// Platform is that of the nodes, such as linux/arm64, if it is not that of the host that submits.
	Platform string `json:"platform"`
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Validate reports the first key that cannot work.
func (h *Host) Validate() error {
	switch {
	case strings.HasPrefix(h.SSH, "-") || strings.ContainsFunc(h.SSH, unicode.IsSpace):
		return fmt.Errorf("ssh is %q: give only the destination, such as me@box, and put flags in ssh_options", h.SSH)
	case h.SSH == "" && h.SSHOptions != nil:
		return errors.New("it has ssh_options but no ssh: add the destination, such as \"ssh: me@box\"")
	case len(h.SSHOptions) > 0 && !strings.HasPrefix(h.SSHOptions[0], "-"):
		return fmt.Errorf("ssh_options starts with %q: give ssh's own flags, such as [-p, 2222]", h.SSHOptions[0])
	case h.AtOnce != nil && (*h.AtOnce < 1 || *h.AtOnce > maxAtOnce):
		return fmt.Errorf("at_once is %d: give from 1 to %d", *h.AtOnce, maxAtOnce)
	}
	texts := []string{h.Dir, h.Setup, h.Capbench, h.Scratch}
	for _, name := range slices.Sorted(maps.Keys(h.Env)) {
		if !variableName.MatchString(name) {
			return fmt.Errorf("env has a variable named %q: use letters, digits and underscores", name)
		}
		texts = append(texts, h.Env[name])
	}
	if strings.ContainsRune(strings.Join(texts, ""), 0) {
		return errors.New("it has a NUL character, which no shell can pass on: remove it")
	}
	if h.Slurm != nil {
		return h.Slurm.validate()
	}
	return nil
}

func (h *Host) atOnce() int {
	switch {
	case h.AtOnce != nil:
		return *h.AtOnce
	case h.Slurm != nil:
		return defaultJobs
	}
	return maxAtOnce
}

// hideSecrets takes the host's secret variables out of text, such as what its setup printed.
func (h *Host) hideSecrets(text string) string {
	var known secrets.Set
	for name, value := range h.Env {
		known.AddVariable(name, value)
	}
	return known.Hide(text)
}

func (h *Host) scratch() string { return cmp.Or(h.Scratch, defaultScratch) }
