package reports

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

// pageFolders hold a site's pages, but for its index.
var pageFolders = []string{"campaigns", "history", "ladders", "lists", "sweeps"}

// A folder takes a site's files. It is safe for concurrent use.
type folder struct {
	out, record string
	written     sync.Map // of paths within it
}

func openFolder(out, record string) (*folder, error) {
	if index := filepath.Join(out, "index.html"); !isOurs(index) {
		if _, err := os.Lstat(index); err == nil {
			return nil, problem.BadInput("%s is not a page of capbench's: choose another folder, such as %s", index, filepath.Join(out, "benchmarks"))
		}
	}
	if err := os.MkdirAll(out, 0o777); err != nil {
		return nil, problem.BadInput("the site needs a folder that you can write to: %w", err)
	}
	return &folder{out: out, record: record}, nil
}

func isOurs(page string) bool {
	text, _ := os.ReadFile(page) // what cannot be read is not ours
	return bytes.Contains(text, []byte("<footer>"+signature))
}

func (f *folder) write(name, contents string) error {
	f.written.Store(name, true)
	return cmp.Or(f.makeFolderFor(name), os.WriteFile(filepath.Join(f.out, name), []byte(contents), 0o666))
}

func (f *folder) makeFolderFor(name string) error {
	dir := path.Dir(name)
	if _, made := f.written.Load(dir); made {
		return nil
	}
	defer f.written.Store(dir, true)
	return os.MkdirAll(filepath.Join(f.out, dir), 0o777)
}

// writeAssets includes the licences that go with ECharts.
func (f *folder) writeAssets() error {
	if err := f.write(".nojekyll", ""); err != nil { // GitHub Pages then serves the files as they are
		return err
	}
	return fs.WalkDir(assets, "assets", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) == ".html" {
			return err
		}
		return f.write(name, asset(name))
	})
}

// copyLogs returns the names of the logs that the site now has. One that the record lacks is left out, and so is
// one whose name could make a browser take it for a page.
func (f *folder) copyLogs(legs []records.Leg) (map[string]bool, error) {
	copied := map[string]bool{}
	for i := range legs {
		leg := &legs[i]
		if !strings.HasSuffix(leg.Log, ".log") {
			continue
		}
		source, err := records.OpenLog(f.record, leg)
		if err != nil {
			continue
		}
		if err := errors.Join(f.makeFolderFor(leg.Log), copyLog(source, filepath.Join(f.out, leg.Log)), source.Close()); err != nil {
			return nil, err
		}
		copied[leg.Log] = true
	}
	return copied, nil
}

// copyLog leaves a copy that is newer than its source, and the source itself if the site is in the record's folder.
func copyLog(source *os.File, target string) error {
	ours, err := source.Stat()
	if err != nil {
		return err
	}
	if theirs, err := os.Stat(target); err == nil && theirs.Size() == ours.Size() && !theirs.ModTime().Before(ours.ModTime()) {
		return nil
	}
	file, err := os.Create(target)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Close())
}

// removeOldPages takes away the pages of an earlier site that this one lacks, which could show as current what has
// been withdrawn since.
func (f *folder) removeOldPages() error {
	var errs []error
	for _, dir := range pageFolders {
		entries, _ := os.ReadDir(filepath.Join(f.out, dir)) // a site need not have each
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			if _, isNew := f.written.Load(name); !isNew && isOurs(filepath.Join(f.out, name)) {
				errs = append(errs, os.Remove(filepath.Join(f.out, name)))
			}
		}
	}
	return errors.Join(errs...)
}
