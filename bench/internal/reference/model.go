package reference

import (
	"fmt"
	"path"
	"strings"

	"github.com/capbench/capbench/records"
)

// CheckModel says how a model is known to differ from the reference's. sure is false where nothing can tell, as between
// a checkpoint and a GGUF file, and the tokens must then decide.
func (f *File) CheckModel(model records.Model) (sure bool, err error) {
	saved := f.Model
	switch digested := saved.Digest != "" && model.Digest != ""; {
	case digested && saved.Digest == model.Digest:
		return true, nil
	case saved.Name == "" || model.Name == "":
		return saved.Name == model.Name, nil
	case !saved.Seeded && !model.Seeded && isGGUF(saved.Name) != isGGUF(model.Name):
		return false, nil
	case !sameName(saved.Name, model.Name):
		return true, fmt.Errorf("it is of the model %q, not %q", saved.Name, model.Name)
	case digested:
		return true, fmt.Errorf("its model %q had other weights (sha256 %.12s, and now %.12s)", saved.Name, saved.Digest, model.Digest)
	}
	return true, nil
}

func isGGUF(name string) bool { return strings.Contains(strings.ToLower(name), "gguf") }

// sameName goes by the last part of a path or a Hub id, since one model lies in different folders on different hosts.
func sameName(a, b string) bool { return strings.EqualFold(lastPart(a), lastPart(b)) }

func lastPart(name string) string {
	if repo, _, isCached := strings.Cut(name, "/snapshots/"); isCached { // as in models--Qwen--Qwen3-0.6B/snapshots/1a2b
		name = strings.ReplaceAll(repo, "--", "/")
	}
	name, _, _ = strings.Cut(path.Base(name), "@")
	return strings.TrimSuffix(name, ":latest")
}
