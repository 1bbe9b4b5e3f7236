package records

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// gitFiles keep git from losing anything: two branches' lines on a merge, logs to an ignore rule further up, or
// the logs' digests to a change of line endings.
var gitFiles = map[string]string{
	".gitattributes": FileName + " merge=union\nlogs/** -text\n",
	".gitignore":     "!logs/\n!*.log\n!" + FileName + "\n",
}

// A Writer appends to a record. Any number of writers, in any number of processes, may share one.
type Writer struct{ dir string }

// Create returns a writer for the record in dir, and makes the record if there is none.
func Create(dir string) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	w := &Writer{dir}
	return w, w.locked(func(*os.File) error {
		for name, contents := range gitFiles {
			if err := addRules(filepath.Join(dir, name), contents); err != nil {
				return err
			}
		}
		return nil
	})
}

// addRules adds to one of git's files, unless it already has a rule for the record.
func addRules(path, rules string) error {
	if present, _ := os.ReadFile(path); bytes.Contains(present, []byte(FileName)) {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(appendLines(file, []byte(rules)), file.Close())
}

// Dir returns the record's folder.
func (w *Writer) Dir() string { return w.dir }

// Append adds a line, with this package's [Format], and returns once it is on the disk. It reads only the file's
// last byte, so its cost does not grow with the record.
func (w *Writer) Append(line Line) error {
	line.Format = Format
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(line); err != nil {
		return fmt.Errorf("recording a %s: %w", line.Kind, err)
	}
	if text.Len() > MaxLineBytes {
		return fmt.Errorf("a %s of %d MiB is over the record's limit of %d: use fewer prompts, repeats or tokens", line.Kind, text.Len()>>20, MaxLineBytes>>20)
	}
	return w.locked(func(file *os.File) error { return appendLines(file, text.Bytes()) })
}

// locked runs change while no other writer can, and syncs the file.
func (w *Writer) locked(change func(*os.File) error) error {
	file, err := os.OpenFile(filepath.Join(w.dir, FileName), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	if err = lock(file, unix.LOCK_EX); err == nil {
		err = change(file)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// lock locks the very descriptor that is written through, which gofrs/flock cannot: SMB refuses a write through any other.
func lock(file *os.File, how int) error {
	for {
		if err := unix.Flock(int(file.Fd()), how); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// appendLines first closes off a line that a killed writer left torn, so that it cannot spoil the next. If the disk
// fills, it takes back what it wrote.
func appendLines(file *os.File, text []byte) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if last := []byte{0}; size > 0 {
		if _, err := file.ReadAt(last, size-1); err != nil {
			return err
		}
		if last[0] != '\n' {
			text = append([]byte{'\n'}, text...)
		}
	}
	if _, err := file.Write(text); err != nil {
		return errors.Join(err, file.Truncate(size))
	}
	return nil
}
