package revision_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/revision"
	"github.com/capbench/capbench/internal/secrets"
	"github.com/capbench/capbench/internal/testkit"
)

func build(t *testing.T, repo testkit.Repo, commit, script string) (revision.Tree, error) {
	t.Helper()
	tree, err := revision.Repo{Root: string(repo)}.Tree(commit, []string{"sh", "-c", script})
	testkit.Must(t, err)
	return tree, tree.Build(t.Context(), &secrets.Set{}, func(string) {})
}

func contents(t *testing.T, repo testkit.Repo) map[string]string {
	t.Helper()
	files := map[string]string{}
	testkit.Must(t, filepath.WalkDir(string(repo), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(testkit.Read(t, path))
		}
		return err
	}))
	return files
}

func TestACommitIsBuiltOnceAndTheCheckoutIsLeftAlone(t *testing.T) {
	repo := testkit.NewRepo(t)
	old := repo.Commit(t, "old", "source", "old")
	repo.Git(t, "tag", "v1")
	repo.Commit(t, "new", "source", "new")
	testkit.Write(t, filepath.Join(string(repo), "source"), "not committed")
	before, journal := contents(t, repo), filepath.Join(t.TempDir(), "journal")

	// A hook has these, and they would lead the build's own git to the checkout.
	t.Setenv("GIT_DIR", filepath.Join(string(repo), ".git"))
	t.Setenv("GIT_INDEX_FILE", filepath.Join(string(repo), ".git", "index"))
	t.Setenv("JOURNAL", journal)
	var builders sync.WaitGroup
	for range 3 {
		builders.Go(func() {
			if _, err := build(t, repo, old, `echo $(cat source) $(git describe --tags) >>"$JOURNAL"; git add -A`); err != nil {
				t.Error(err)
			}
		})
	}
	builders.Wait()
	if got := string(testkit.Read(t, journal)); got != "old v1\n" {
		t.Errorf("the builds wrote %q, want one of the old source, with its tag", got)
	}
	if !maps.Equal(before, contents(t, repo)) {
		t.Error("the checkout or its .git changed")
	}
}

func TestAFailedBuildIsNotKept(t *testing.T) {
	repo := testkit.NewRepo(t)
	commit := repo.Commit(t, "Add the engine")
	const script = `test ! -e half && touch half && echo "no $COMPILER here" && test "$COMPILER" = cc`
	t.Setenv("COMPILER", "nvcc")
	_, err := build(t, repo, commit, script)
	testkit.WantError(t, err, problem.ExitBadInput, commit[:7], "exit status 1", "no nvcc here")
	if failed, _ := errors.AsType[*revision.BuildError](err); failed == nil || failed.Commit != commit {
		t.Error("the error is not marked as the build's")
	}
	t.Setenv("COMPILER", "cc")
	_, err = build(t, repo, commit, script)
	testkit.Must(t, err)
}

func TestEveryKindOfCloneBuilds(t *testing.T) {
	origin := testkit.NewRepo(t)
	home := filepath.Dir(string(origin))
	library := testkit.Repo(filepath.Join(home, "library"))
	origin.Git(t, "init", "--quiet", string(library))
	library.Commit(t, "library", "kernel", "kernel")
	origin.Git(t, "submodule", "add", "--quiet", "../library", "library")
	old := origin.Commit(t, "old", "source", "old")
	origin.Commit(t, "new", "source", "new")
	origin.Git(t, "config", "uploadpack.allowFilter", "true")
	for name, flag := range map[string]string{"whole": "--no-tags", "shallow": "--depth=1", "partial": "--filter=blob:none"} {
		t.Run(name, func(t *testing.T) {
			clone := testkit.Repo(filepath.Join(home, name))
			origin.Git(t, "clone", "--quiet", flag, "file://"+string(origin), string(clone))
			if name == "shallow" { // as a CI job fetches a pull request's base, which no branch then holds
				clone.Git(t, "fetch", "--quiet", "--depth=1", "origin", old)
			}
			tree, err := build(t, clone, old, "cat source library/kernel >engine")
			testkit.Must(t, err)
			if got := string(testkit.Read(t, filepath.Join(tree.Dir, "engine"))); got != "oldkernel" {
				t.Errorf("the engine is %q", got)
			}
		})
	}
}

func TestABadRevisionNamesItsRemedy(t *testing.T) {
	repo := testkit.NewRepo(t)
	commit := repo.Commit(t, "first")
	repo.Git(t, "update-ref", "refs/remotes/origin/release", commit)
	repo.Git(t, "tag", "--annotate", "--message=v1", "v1")
	testkit.Must(t, os.Mkdir(filepath.Join(string(repo), "inside"), 0o777))
	opened, err := revision.Open(t.Context(), filepath.Join(string(repo), "inside"))
	testkit.Must(t, err)
	for _, name := range []string{" main ", "v1", "HEAD", commit[:8]} {
		if got, err := opened.Resolve(t.Context(), name); got != commit {
			t.Errorf("%q is %q (%v)", name, got, err)
		}
	}
	for name, remedy := range map[string]string{"mian": "mean main?", "release": "mean origin/release?", "--all": "fetch", "^main": "fetch", "main..v1": "fetch"} {
		_, err := opened.Resolve(t.Context(), name)
		testkit.WantError(t, err, problem.ExitBadInput, name, remedy)
	}
	_, err = revision.Open(t.Context(), t.TempDir())
	testkit.WantError(t, err, problem.ExitBadInput, "not in a git checkout")
}

func TestAPathKeepsToFirstParentsWhereItCan(t *testing.T) {
	repo := testkit.NewRepo(t)
	root := repo.Commit(t, "root")
	trunk := repo.Commit(t, "trunk")
	repo.Git(t, "checkout", "--quiet", "-b", "side", root)
	side := []string{repo.Commit(t, "side 1"), repo.Commit(t, "side 2")}
	repo.Git(t, "checkout", "--quiet", "main")
	repo.Git(t, "merge", "--quiet", "--no-edit", "side")
	merge := repo.Git(t, "rev-parse", "HEAD")
	for from, want := range map[string][]string{root: {trunk, merge}, side[0]: {side[1], merge}, merge: nil} {
		if got, err := (revision.Repo{Root: string(repo)}).Path(t.Context(), from, merge); !slices.Equal(got, want) {
			t.Errorf("the path from %s is %q (%v), want %q", from, got, err, want)
		}
	}
}
