package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// engineRepo makes the working folder a repository with a commit for each source, and returns their hashes. A source
// is the variables of the scripted engine, and the build turns it into a program.
func engineRepo(t *testing.T, sources ...string) (repo testkit.Repo, commits []string) {
	t.Helper()
	repo = testkit.NewRepo(t)
	t.Chdir(string(repo))
	t.Setenv("ENGINE", self(t))
	const build = `! grep -q UNBUILDABLE source && printf '#!/bin/sh\n%s exec "$ENGINE" ` + scriptedEngine + `\n' "$(cat source)" >engine && chmod +x engine`
	for i, source := range sources {
		commits = append(commits, repo.Commit(t, fmt.Sprint("Change ", i), "build.sh", build, "source", "REPLAYS=all "+source))
	}
	return repo, commits
}

const builtEngine = "build: [sh, build.sh]\ncommand: [./engine]\nrepeat: 2\nmax_tokens: 8\nbattery: false\n"

func TestRevisionsAreComparedWithoutTouchingTheCheckout(t *testing.T) {
	repo, commits := engineRepo(t, "SPEED=1e6", "UNBUILDABLE", "SPEED=2e6")
	testkit.Write(t, "source", "SPEED=9e6")
	model := testkit.Write(t, "weights.bin", "weights")
	before, dir := repo.Git(t, "status", "--porcelain", "--ignored"), t.TempDir()
	run := func(old string) output {
		file := writeCampaign(t, "c.yaml", builtEngine+fmt.Sprintf("model: %s\ntriples: 2\narms: [{name: old, revision: %q}, {name: new, revision: main}]", model, old))
		return capbench(t, "run", file, "--record", dir)
	}
	testkit.WantText(t, run("HEAD~2").exits(t, 0).stdout, "2.000 to 2.000")
	if again := run(commits[0]).exits(t, 0); strings.Contains(again.stderr, "Building") {
		t.Errorf("a commit was built twice:\n%s", again.stderr)
	}
	testkit.WantText(t, run("mian").exits(t, problem.ExitBadInput).stderr, `arm "old"`, "Did you mean main?")
	testkit.WantText(t, run("HEAD^").exits(t, problem.ExitBadInput).stderr, commits[1][:7]+" does not build", "Its log is")

	entries, _, err := records.List(dir)
	testkit.Must(t, err)
	if old := entries[0].Campaign.Arms[0]; len(entries) != 2 || old.Revision != "HEAD~2" || !strings.Contains(old.Dir, commits[0][:12]) {
		t.Errorf("the record has %d campaigns, and the first has the arm %+v", len(entries), old)
	}
	if _, err := os.Stat(entries[0].Campaign.Model.Name); err != nil || !filepath.IsAbs(entries[0].Campaign.Model.Name) {
		t.Errorf("an engine in a work tree cannot find the model %q", entries[0].Campaign.Model.Name)
	}
	if after := repo.Git(t, "status", "--porcelain", "--ignored"); after != before {
		t.Errorf("the checkout was:\n%s\nand is now:\n%s", before, after)
	}
}

func TestARevisionThatCanChangeNothingIsPointedOut(t *testing.T) {
	engineRepo(t, "")
	outside := writeCampaign(t, "c.yaml", "command: ENGINE\ntriples: 1\narms: [{name: old, revision: main}]")
	testkit.WantText(t, capbench(t, "run", outside, "--record", t.TempDir()).stderr, "names nothing in its work tree")
	builtIn := writeCampaign(t, "c.yaml", "arms: [{name: captured, revision: main}]")
	testkit.WantText(t, capbench(t, "run", builtIn).exits(t, problem.ExitBadInput).stderr, "starts no engine of yours")
}

func TestBisectNamesTheCommitAndWhy(t *testing.T) {
	const slow, wrong, eager = "SPEED=0.9e6", "SPEED=0.9e6 TOKENS=9", "SPEED=0.9e6 REPLAYS=none"
	repo, commits := engineRepo(t, "", "MISDEED=crash", "", slow, eager, "UNBUILDABLE", wrong)
	file := writeCampaign(t, "c.yaml", builtEngine+"triples: 3")
	type found struct {
		Commit, Why       string
		Skipped, Suspects []string
	}
	bisect := func(good, bad, code int) found {
		return decode[found](t, capbench(t, "bisect", commits[good], commits[bad], file, "--json").exits(t, code))
	}
	if got := bisect(0, 3, 0); got.Commit != commits[3] || got.Why != "speed" || !slices.Equal(got.Skipped, commits[1:2]) {
		t.Errorf("for speed: %+v", got)
	}
	if got := bisect(2, 4, 0); got.Commit != commits[4] || got.Why != "replays" {
		t.Errorf("for replays: %+v", got)
	}
	if got := bisect(4, 6, problem.ExitIncomplete); got.Why != "tokens" || !slices.Equal(got.Suspects, commits[5:]) {
		t.Errorf("for tokens, after a commit that does not build: %+v", got)
	}
	if got := bisect(0, 2, problem.ExitFailed); got.Commit != "" {
		t.Errorf("with nothing to find: %+v", got)
	}
	for says, pair := range map[string][2]string{
		"GOOD does not run": {commits[1], commits[3]}, "BAD, " + commits[5][:7] + ", cannot be measured": {commits[4], commits[5]},
		"the earlier commit first": {commits[3], commits[0]}, `BAD: revision "nowhere"`: {commits[0], "nowhere"},
	} {
		testkit.WantText(t, capbench(t, "bisect", pair[0], pair[1], file).exits(t, problem.ExitBadInput).stderr, says)
	}
	if changes := repo.Git(t, "status", "--porcelain", "--ignored"); changes != "" {
		t.Errorf("the checkout has changed:\n%s", changes)
	}
}
