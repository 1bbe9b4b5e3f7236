package reference

import (
	"fmt"
	"path"
	"strings"
	"unicode"

	"github.com/capbench/capbench/records"
)

// A Shape tells two models apart where their files are of different formats. It is zero if it is not known.
type Shape struct {
	Layers int `json:"layers"`
	Hidden int `json:"hidden"`
}

func (s Shape) String() string { return fmt.Sprintf("%d layers of width %d", s.Layers, s.Hidden) }

// A Model is all that is known of the one that an arm runs.
type Model struct {
	records.Model
	Shape Shape `json:"shape,omitzero"`
	// Tagged says that its name is one of Ollama's, such as qwen3:0.6b, which is neither a path nor a Hub id.
	Tagged bool `json:"tagged,omitempty"`
}

// CheckModel says how a model is known to differ from the reference's. sure is false where nothing can tell, as between
// a checkpoint and a GGUF file of one shape, and the tokens must then decide.
func (f *File) CheckModel(model Model) (sure bool, err error) {
	saved := f.Model
	digested := saved.Digest != "" && model.Digest != ""
	shaped := saved.Shape != Shape{} && model.Shape != Shape{}
	converted := !saved.Seeded && !model.Seeded && isGGUF(saved.Name) != isGGUF(model.Name)
	switch {
	case digested && saved.Digest == model.Digest:
		return true, nil
	case shaped && saved.Shape != model.Shape:
		return true, fmt.Errorf("it is of the model %q, not %q, and has %v, not %v", saved.Name, model.Name, saved.Shape, model.Shape)
	case saved.Name == "" || model.Name == "":
		return saved.Name == model.Name, nil
	case converted, saved.Tagged != model.Tagged && beginAlike(saved.Name, model.Name):
		return false, nil
	case !strings.EqualFold(lastPart(saved.Name), lastPart(model.Name)):
		return true, fmt.Errorf("it is of the model %q, not %q", saved.Name, model.Name)
	case digested:
		return true, fmt.Errorf("its model %q had other weights (sha256 %.12s, and now %.12s)", saved.Name, saved.Digest, model.Digest)
	}
	return true, nil
}

func isGGUF(name string) bool { return strings.Contains(strings.ToLower(name), "gguf") }

// lastPart is what is left of a path or a Hub id without its folders, which differ from host to host.
func lastPart(name string) string {
	if repo, _, isCached := strings.Cut(name, "/snapshots/"); isCached { // as in models--Qwen--Qwen3-0.6B/snapshots/1a2b
		name = strings.ReplaceAll(repo, "--", "/")
	}
	name, _, _ = strings.Cut(path.Base(name), "@")
	return strings.TrimSuffix(name, ":latest")
}

// beginAlike reports whether one name is the start of the other but for punctuation, as llama3.2:1b is of Llama-3.2-1B-Instruct.
func beginAlike(a, b string) bool {
	bare := func(name string) string {
		return strings.Join(strings.FieldsFunc(strings.ToLower(lastPart(name)), unicode.IsPunct), "")
	}
	return strings.HasPrefix(bare(a), bare(b)) || strings.HasPrefix(bare(b), bare(a))
}
