package rocm

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/capbench/capbench/internal/sys/atomicfile"
)

// Cached returns the code object for source, and keeps it in the user's cache folder, since every leg is a fresh process.
// Without a usable folder it only compiles.
func (c *Compiler) Cached(source string) ([]byte, error) {
	path, err := c.cachePath(source)
	if err != nil {
		return c.compile(source)
	}
	// The runtime takes a code object without its length, so a damaged one could crash it: a digest comes first.
	if kept, _ := os.ReadFile(path); len(kept) > sha256.Size && bytes.Equal(kept, sealed(kept[sha256.Size:])) {
		return kept[sha256.Size:], nil
	}
	codeObject, err := c.compile(source)
	if err == nil {
		_ = atomicfile.WriteBytes(path, sealed(codeObject))
	}
	return codeObject, err
}

func sealed(data []byte) []byte {
	digest := sha256.Sum256(data)
	return append(digest[:], data...)
}

// cachePath knows the compiler by its files, because hiprtcVersion says 9.0 in every release.
func (c *Compiler) cachePath(source string) (string, error) {
	key := sha256.New()
	fmt.Fprintln(key, source)
	for _, library := range []string{c.installed.hiprtc, c.installed.comgr} {
		resolved, err := filepath.EvalSymlinks(library)
		if err != nil {
			return "", err
		}
		file, err := os.Stat(resolved)
		if err != nil {
			return "", err
		}
		fmt.Fprintln(key, resolved, file.Size(), file.ModTime().UnixNano())
	}
	folder, err := os.UserCacheDir()
	return filepath.Join(folder, "capbench", "hip", fmt.Sprintf("%s-%x", c.target, key.Sum(nil))), err
}
