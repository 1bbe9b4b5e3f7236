package records_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// TestMain lets the test binary be a writer in a process of its own, which appends legs until it is killed and
// prints the number of each as soon as Append has returned.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != "append-until-killed" {
		os.Exit(m.Run())
	}
	w, err := records.Create(os.Args[2])
	for number := 1; err == nil && number <= 10_000; number++ {
		line := legLine(os.Args[3], number)
		line.Leg.Error = strings.Repeat("x", number%4*50_000) // many pages long, so that a kill can tear it
		if err = w.Append(line); err == nil {
			fmt.Println(number)
		}
	}
	fmt.Fprintln(os.Stderr, "the writer ended by itself:", err)
	os.Exit(1)
}

// killWriter returns how many legs a writer had finished when it was killed.
func killWriter(t *testing.T, dir, id string, after time.Duration) (finished int) {
	writer := exec.CommandContext(t.Context(), os.Args[0], "append-until-killed", dir, id)
	writer.Stderr = os.Stderr
	out, err := writer.StdoutPipe()
	if err != nil || writer.Start() != nil {
		t.Errorf("cannot start a writer: %v", err)
		return 0
	}
	for reported := bufio.NewScanner(out); reported.Scan(); {
		finished++
		if finished == 1 {
			time.AfterFunc(after, func() { _ = writer.Process.Kill() })
		}
	}
	if err := writer.Wait(); writer.ProcessState.Exited() {
		t.Errorf("%s was not killed: %v", id, err)
	}
	return finished
}

func TestEightWritersKilledAtRandomLoseNoFinishedLeg(t *testing.T) {
	const writers, lives = 8, 5
	dir, finished := t.TempDir(), [writers][lives]int{}
	id := func(writer, life int) string { return fmt.Sprintf("w%d-%d", writer, life) }
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(writer)))
			for life := range lives {
				finished[writer][life] = killWriter(t, dir, id(writer, life), time.Duration(random.IntN(200_000))*time.Microsecond)
			}
		})
	}
	group.Wait()

	found, total := map[string]int{}, 0
	damage, err := records.Scan(dir, nil, func(line records.Line) error {
		found[line.ID]++
		if line.Leg.Number != found[line.ID] || len(line.Leg.Error) != line.Leg.Number%4*50_000 {
			return fmt.Errorf("leg %d of %s is not what was written", found[line.ID], line.ID)
		}
		return nil
	})
	testkit.Must(t, err)
	for writer := range writers {
		for life, want := range finished[writer] {
			total += want
			if want == 0 || found[id(writer, life)] < want {
				t.Errorf("%s finished %d legs, and the record has %d", id(writer, life), want, found[id(writer, life)])
			}
		}
	}
	t.Logf("%d kills, %d finished legs, %d torn lines", writers*lives, total, len(damage))
	if len(damage) > writers*lives {
		t.Errorf("more lines are damaged than writers were killed: %v", damage)
	}
}

func TestTheAppendAfterATornLineIsSound(t *testing.T) {
	dir := t.TempDir()
	w := write(t, dir, story("a", 1)...)
	whole, torn := string(testkit.Read(t, fileOf(dir))), encoded(story("b", 1)...)[1]
	for _, length := range []int{1, 30, len(torn) - 1} {
		testkit.Write(t, fileOf(dir), whole+torn[:length])
		testkit.Must(t, w.Append(story("c", 0)[0]))
		if entries, damage, _ := records.List(dir); len(entries) != 2 || len(damage) != 1 || damage[0].Line != 4 {
			t.Errorf("after %d bytes of a line: %d campaigns and damage %v, want 2 and line 4", length, len(entries), damage)
		}
	}
}

// The record is a terabyte of holes, which no test could wait to have read.
func TestAnAppendDoesNotReadTheRecord(t *testing.T) {
	dir := t.TempDir()
	write(t, dir)
	if err := os.Truncate(fileOf(dir), 1<<40); err != nil {
		testkit.Missing(t, "this file system has no large sparse files: %v", err)
	}
	write(t, dir, story("a", 0)[0])
	info, err := os.Stat(fileOf(dir))
	if want := int64(1<<40 + len(encoded(story("a", 0)[0])[0]) + 2); err != nil || info.Size() != want {
		t.Errorf("the record has %d bytes (%v), want %d", info.Size(), err, want)
	}
}

func TestCreateKeepsAFoldersOwnGitRules(t *testing.T) {
	dir := t.TempDir()
	path := testkit.Write(t, filepath.Join(dir, ".gitattributes"), "*.png binary")
	write(t, dir)
	write(t, dir)
	if got := string(testkit.Read(t, path)); !strings.HasPrefix(got, "*.png binary\n") || strings.Count(got, "merge=union") != 1 {
		t.Errorf(".gitattributes is now:\n%s", got)
	}
}

func TestTwoGitBranchesMergeWithoutLoss(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		testkit.Missing(t, "there is no git")
	}
	for _, shared := range [][]records.Line{nil, story("shared", 1)} { // without any, each branch makes the record
		repo, clone := t.TempDir(), t.TempDir()
		git := func(args ...string) {
			settings := []string{"-C", repo, "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "core.autocrlf=input", "-c", "core.safecrlf=false"}
			command := exec.CommandContext(t.Context(), "git", slices.Concat(settings, args)...)
			command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
			if out, err := command.CombinedOutput(); err != nil {
				t.Fatalf("git %s: %v\n%s", args, err, out)
			}
		}
		commit := func(lines ...records.Line) {
			if lines != nil {
				write(t, filepath.Join(repo, "record"), lines...)
			}
			git("add", ".")
			git("commit", "-m", "campaigns")
		}
		git("init", "-b", "main")
		testkit.Write(t, filepath.Join(repo, ".gitignore"), "*.log\nlogs/\n*.jsonl\n")
		commit(shared...)
		git("checkout", "-b", "side")
		commit(append(story("side", 3), withdrawal("shared", 3, "wrong"))...)
		git("checkout", "main")
		commit(story("main", 2)...)
		git("merge", "side")
		git("clone", ".", clone)

		dir := filepath.Join(clone, "record")
		wantWhole(t, dir, "main", 2)
		wantWhole(t, dir, "side", 3)
		if _, damage, _ := records.List(dir); damage != nil || (shared != nil && wantWhole(t, dir, "shared", 1).Superseded == nil) {
			t.Errorf("the withdrawal is lost, or there is damage: %v", damage)
		}
	}
}
