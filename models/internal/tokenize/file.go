package tokenize

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/textfile"
)

// component is any stage of the pipeline in tokenizer.json. Its type decides which of the other keys it has.
type component struct {
	Type string `json:"type"`

	Normalizers   []component `json:"normalizers"`
	PreTokenizers []component `json:"pretokenizers"`
	Processors    []component `json:"processors"`
	Decoders      []component `json:"decoders"`

	Pattern struct {
		Literal *string `json:"String"`
		Regex   *string `json:"Regex"`
	} `json:"pattern"`
	Content          string `json:"content"`
	Prepend          string `json:"prepend"`
	Behavior         string `json:"behavior"`
	Invert           bool   `json:"invert"`
	AddPrefixSpace   *bool  `json:"add_prefix_space"`
	UseRegex         *bool  `json:"use_regex"`
	IndividualDigits bool   `json:"individual_digits"`
	Replacement      string `json:"replacement"`
	PrependScheme    string `json:"prepend_scheme"`
	Split            *bool  `json:"split"`
	Start            int    `json:"start"`
	Stop             int    `json:"stop"`

	Template []map[string]struct {
		ID string `json:"id"`
	} `json:"single"`
	TemplateTokens map[string]struct {
		IDs []int32 `json:"ids"`
	} `json:"special_tokens"`
}

// Load reads a tokenizer.json of at most 64 MiB.
func Load(path string) (*Tokenizer, error) {
	data, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	tokenizer, err := parse(data)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return nil, fmt.Errorf("%s: %w; give the prompt as ids with --prompt-ids", path, err)
	case err != nil:
		return nil, problem.BadInput("%s: %w; correct the file or fetch it again", path, err)
	}
	return tokenizer, nil
}

func parse(data []byte) (*Tokenizer, error) {
	var file struct {
		AddedTokens   []addedToken    `json:"added_tokens"`
		Normalizer    component       `json:"normalizer"`
		PreTokenizer  component       `json:"pre_tokenizer"`
		Model         json.RawMessage `json:"model"`
		PostProcessor component       `json:"post_processor"`
		Decoder       component       `json:"decoder"`
	}
	err := textfile.DecodeJSON(data, &file)
	if err != nil {
		return nil, err
	}
	t := &Tokenizer{}
	if t.model, err = newBPE(file.Model); err != nil {
		return nil, err
	}
	if t.normalize, err = newNormalizer(file.Normalizer); err != nil {
		return nil, err
	}
	if t.split, err = newSplitter(file.PreTokenizer); err != nil {
		return nil, err
	}
	if t.decode, err = newDecoder(file.Decoder); err != nil {
		return nil, err
	}
	if err = t.addTemplate(file.PostProcessor); err != nil {
		return nil, err
	}
	t.pieces = make(map[int32]string, len(t.model.vocabulary))
	for piece, id := range t.model.vocabulary {
		t.pieces[id] = piece
	}
	for _, token := range file.AddedTokens {
		if token.Normalized {
			token.Content = t.normalize(token.Content)
			t.normalizedTokens.add(token)
		} else {
			t.rawTokens.add(token)
		}
		t.pieces[token.ID] = token.Content
	}
	return t, nil
}

// addTemplate finds the special tokens that go around every text.
func (t *Tokenizer) addTemplate(c component) error {
	switch c.Type {
	case "", "ByteLevel": // adjusts only offsets
	case "Sequence":
		for _, part := range c.Processors {
			if err := t.addTemplate(part); err != nil {
				return err
			}
		}
	case "TemplateProcessing":
		var before, after []int32
		side := &before
		for _, item := range c.Template {
			if special, isSpecial := item["SpecialToken"]; isSpecial {
				*side = append(*side, c.TemplateTokens[special.ID].IDs...)
			} else {
				side = &after
			}
		}
		t.prefix, t.suffix = append(before, t.prefix...), append(t.suffix, after...)
	default:
		return refuse("post_processor", c.Type)
	}
	return nil
}

func refuse(stage, name string) error {
	return problem.Refused("the tokenizer's %s %q is not implemented", stage, name)
}

// buildAll builds each part of a Sequence component.
func buildAll[T any](parts []component, build func(component) (T, error)) ([]T, error) {
	built := make([]T, len(parts))
	for i, part := range parts {
		var err error
		if built[i], err = build(part); err != nil {
			return nil, err
		}
	}
	return built, nil
}

// enabled reads a switch that is on unless the file turns it off.
func enabled(flag *bool) bool { return flag == nil || *flag }
