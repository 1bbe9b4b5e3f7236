package ladder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/capbench/capbench/internal/sys/digest"
)

// programs are the paths of capbench on a host.
type programs struct {
	agent string
	job   string // empty unless Slurm's nodes need another
}

// install makes sure that the host has a capbench that runs there.
func (r *runner) install(ctx context.Context, h *Host) (p programs, err error) {
	switch {
	case h.Capbench != "":
		p.agent = h.Capbench
	case h.SSH == "" && h.Slurm == nil:
		p.agent = r.Self
	default: // even on this machine, Slurm's nodes may not see our own file
		var system string
		if system, err = ask(ctx, h, answer("$(uname -sm)"), nil); err == nil {
			p.agent, err = r.send(ctx, h, platformOf(system))
		}
	}
	if err == nil && h.Slurm != nil && h.Slurm.Platform != "" {
		p.job, err = r.send(ctx, h, platformOf(h.Slurm.Platform))
	}
	return p, err
}

// send copies the build for a platform into the host's scratch folder, unless it is there, and returns its path.
func (r *runner) send(ctx context.Context, h *Host, platform string) (string, error) {
	build, err := r.buildFor(platform)
	if err != nil {
		return "", err
	}
	sum, err := digest.File(ctx, build)
	if err != nil {
		return "", err
	}
	dir := path.Join(h.scratch(), "programs", sum[:16])
	// Another ladder may be sending the same file, so each writes its own and renames it once it is whole.
	names := fmt.Sprintf("dir=%s; whole=$dir/capbench; part=$whole.$$\n", quotePath(dir))
	if found, err := ask(ctx, h, names+`[ -x "$whole" ] && found=yes || found=no; `+answer("$found"), nil); err != nil || found == "yes" {
		return dir + "/capbench", err
	}
	file, err := os.Open(build)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	script := fmt.Sprintf(`umask 077; mkdir -p -- "$dir" && cat >"$part" && [ $(wc -c <"$part") -eq %d ] && chmod 700 "$part" &&
		mv -f -- "$part" "$whole" || { rm -f -- "$part"; exit 1; }; `, info.Size())
	if _, err := ask(ctx, h, names+script+answer("done"), file); err != nil {
		return "", fmt.Errorf("copying capbench to %s (the host's scratch can name another folder): %w", dir, err)
	}
	return dir + "/capbench", nil
}

// answer is a command that gives ask its result. The shell expands text.
func answer(text string) string { return `echo "` + marker + text + `"` }

// ask runs a script in the host's folder, with input if that is not nil, and returns its answer.
func ask(ctx context.Context, h *Host, script string, input io.Reader) (string, error) {
	s, err := startShell(h, h.preamble()+script)
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, s.kill)()
	go func() {
		if input != nil {
			_, _ = io.Copy(s.stdin, input) // the script checks what arrived
		}
		_ = s.stdin.Close()
	}()
	said, answered := "", false
	readMarked(s.stdout, func(text []byte) bool { said, answered = string(text), true; return false })
	if err = s.wait(); err == nil && !answered {
		err = errors.New("the host did not run the command that it was sent: check that the account has a shell")
	}
	return said, err
}
