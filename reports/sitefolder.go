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
	out     string
	record  *os.Root
	written sync.Map // of paths within it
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
	root, err := os.OpenRoot(record)
	return &folder{out: out, record: root}, err
}

func isOurs(page string) bool {
	text, _ := os.ReadFile(page) // what cannot be read is not ours
	return bytes.Contains(text, []byte("<footer>"+signature))
}

func (f *folder) write(name string, contents []byte) error {
	f.written.Store(name, true)
	return cmp.Or(f.makeFolderFor(name), os.WriteFile(filepath.Join(f.out, name), contents, 0o666))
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
	if err := f.write(".nojekyll", nil); err != nil { // GitHub Pages then serves the files as they are
		return err
	}
	return fs.WalkDir(assets, "assets", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) == ".html" {
			return err
		}
		return f.write(name, []byte(asset(name)))
	})
}

// addLogs returns the names of the logs that the site now has. One that the record lacks is left out, and so is
// one whose name could make a browser take it for a page.
func (f *folder) addLogs(legs []records.Leg) (map[string]bool, error) {
	added, plain := map[string]bool{}, f.plainLogs(legs)
	for i := range legs {
		leg := &legs[i]
		if !plain[leg.Log] || !strings.HasSuffix(leg.Log, ".log") {
			continue
		}
		if err := cmp.Or(f.makeFolderFor(leg.Log), f.addLog(leg.Log)); err != nil {
			return nil, err
		}
		added[leg.Log] = true
	}
	return added, nil
}

// plainLogs lists the plain files in the folders of some legs' logs. A record may come from anywhere, so no name or
// link may lead out of it.
func (f *folder) plainLogs(legs []records.Leg) map[string]bool {
	plain, listed := map[string]bool{}, map[string]bool{}
	for i := range legs {
		dir := path.Dir(legs[i].Log)
		if listed[dir] || !strings.HasPrefix(dir+"/", "logs/") {
			continue
		}
		listed[dir] = true
		if _, err := f.record.Stat(dir); err != nil {
			continue // it is lost, or leads out
		}
		entries, _ := os.ReadDir(filepath.Join(f.record.Name(), dir))
		for _, entry := range entries {
			plain[path.Join(dir, entry.Name())] = entry.Type().IsRegular()
		}
	}
	return plain
}

// addLog makes a hard link, since copying thousands of logs would take most of a site's time and space. A link cannot
// cross file systems or replace a file, so then it makes a copy, unless the site's is up to date.
func (f *folder) addLog(name string) error {
	from, to := filepath.Join(f.record.Name(), name), filepath.Join(f.out, name)
	if os.Link(from, to) == nil {
		return nil
	}
	ours, err := os.Stat(from)
	if err != nil {
		return err
	}
	if theirs, err := os.Stat(to); err == nil && theirs.Size() == ours.Size() && !theirs.ModTime().Before(ours.ModTime()) {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	_ = os.Remove(to) // it may be a link to another record's log, which must not be written through
	file, err := os.Create(to)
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
