package witness

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // for the library's source
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/capbench/capbench/internal/sys/child"
)

//go:embed library/witness.c
var source []byte

// Build compiles the library into the folder dir, and returns its path. That takes a fraction of a second, so
// nothing is kept between campaigns.
func Build(ctx context.Context, dir string) (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("the witness needs Linux")
	}
	compiler := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc"))
	if _, err := exec.LookPath(compiler[0]); err != nil {
		return "", fmt.Errorf("the C compiler %q was not found: install one, or name it in CC", compiler[0])
	}
	library := filepath.Join(dir, "witness.so")
	cmd := exec.Command(compiler[0], append(compiler[1:], "-O2", "-shared", "-fPIC", "-o", library, "-x", "c", "-", "-ldl")...)
	var said bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(source), &said, &said
	if err := child.Run(ctx, cmd); err != nil {
		return "", fmt.Errorf("%s could not compile the witness (%w): %.300s", compiler[0], err, strings.Join(strings.Fields(said.String()), " "))
	}
	return library, nil
}
