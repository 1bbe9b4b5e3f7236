package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Repo is the folder of a git repository that a test made.
type Repo string

// NewRepo makes an empty repository on the branch main, and hides the user's settings and cache for the test.
func NewRepo(t testing.TB) Repo {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		Missing(t, "there is no git on PATH")
	}
	home, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	Write(t, filepath.Join(home, ".gitconfig"), "[user]\nname = test\nemail = test@example.com\n[protocol \"file\"]\nallow = always\n")
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", filepath.Join(home, "cache"))
	repo := Repo(filepath.Join(home, "my engine"))
	Must(t, os.Mkdir(string(repo), 0o777))
	repo.Git(t, "init", "--quiet", "--initial-branch=main")
	return repo
}

// Git runs a command in the repository, and returns what it printed.
func (r Repo) Git(t testing.TB, args ...string) string {
	t.Helper()
	out, err := exec.Command("git", append([]string{"-C", string(r)}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit writes files, each given as a name and then its contents, and returns the hash of a commit with them.
func (r Repo) Commit(t testing.TB, subject string, files ...string) string {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		Write(t, filepath.Join(string(r), files[i]), files[i+1])
		r.Git(t, "add", files[i])
	}
	r.Git(t, "commit", "--quiet", "--allow-empty", "--message", subject)
	return r.Git(t, "rev-parse", "HEAD")
}
