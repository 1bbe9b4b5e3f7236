package digest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/capbench/capbench/internal/sys/atomicfile"
)

const (
	// worthRemembering is the size from which a file takes a noticeable time to read.
	worthRemembering = 16 << 20
	// settled is longer than the coarsest clock of a file system, so that a further write is sure to show.
	settled = 2 * time.Second
)

// Remembered is [File], but reads a large file only once for as long as it stays as it is. The digests are kept in
// the user's cache folder, under the file's identity and the time of its last change, which no program can set back.
func Remembered(ctx context.Context, path string) (string, error) {
	note := notePath(path)
	if sum, _ := os.ReadFile(note); len(sum) == 2*sha256.Size {
		return string(sum), nil
	}
	sum, err := File(ctx, path)
	if err == nil && note != "" && note == notePath(path) {
		_ = atomicfile.WriteBytes(note, []byte(sum)) // it only saves time
	}
	return sum, err
}

// notePath returns "" for a file whose digest is not to be kept.
func notePath(path string) string {
	var stat unix.Stat_t
	cache, err := os.UserCacheDir()
	if err != nil || unix.Stat(path, &stat) != nil || stat.Size < worthRemembering || time.Since(time.Unix(stat.Ctim.Unix())) < settled {
		return ""
	}
	identity := sha256.Sum256(fmt.Append(nil, stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim))
	return filepath.Join(cache, "capbench", "digests", fmt.Sprintf("%x", identity[:16]))
}
