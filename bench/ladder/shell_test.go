package ladder

import (
	"bytes"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/capbench/capbench/internal/testkit"
)

func TestAnyTextReachesTheShellUnchanged(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"'", `"`, `\`, `\c`, `\0101`, `\n`, "\n", "\r", " ", "\t", "$HOME", "`", "%s", "~", "!", "*", "é", "\xff", "a"})
	rapid.Check(t, func(r *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(r, "text"), "")
		got, err := ask(t.Context(), &Host{Env: map[string]string{"V": text}}, answer(`$(printf %s "$V" | od -An -v -tx1 | tr -d ' \n')`), nil)
		if want := hex.EncodeToString([]byte(text)); err != nil || got != want {
			r.Fatalf("the shell saw %s, want %s: %v", got, want, err)
		}
	})
}

func TestAskIgnoresWhatALoginPrints(t *testing.T) {
	got, err := ask(t.Context(), &Host{}, "head -c 2000000 /dev/zero; echo; printf 'Welcome'; "+answer("yes"), nil)
	if got != "yes" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestInstallSendsEachPlatformItsBuildOnce(t *testing.T) {
	dir := t.TempDir()
	uname := testkit.Write(t, filepath.Join(dir, "uname"), "#!/bin/sh\necho Linux s390x\n")
	testkit.Must(t, os.Chmod(uname, 0o755))
	host := &Host{Slurm: &Slurm{Platform: "Linux/aarch64"}, Env: map[string]string{"HOME": dir, "PATH": dir + ":" + os.Getenv("PATH")}}
	forLogin, forNodes := bytes.Repeat([]byte("login\x00\n\\"), 100_000), []byte("nodes")
	c := &runner{Options: Options{Builds: Builds{
		"linux/s390x": testkit.Write(t, filepath.Join(dir, "a"), forLogin), "linux/arm64": testkit.Write(t, filepath.Join(dir, "b"), forNodes),
	}}}

	p, err := c.install(t.Context(), host)
	testkit.Must(t, err)
	agent, job := strings.Replace(p.agent, "~", dir, 1), strings.Replace(p.job, "~", dir, 1)
	if !bytes.Equal(testkit.Read(t, agent), forLogin) || !bytes.Equal(testkit.Read(t, job), forNodes) {
		t.Errorf("%s and %s are not the builds for the login node and for Slurm's nodes", agent, job)
	}
	testkit.Write(t, agent, "left alone")
	if _, err := c.install(t.Context(), host); err != nil || string(testkit.Read(t, agent)) != "left alone" {
		t.Errorf("a build that was there was sent again: %v", err)
	}
}

func TestAnAgentOfAnotherVersionSaysSo(t *testing.T) {
	testkit.WantError(t, Serve(t.Context(), "", strings.NewReader(`{"protocol": 0}`+"\n"), nil), 2, "version")
}
