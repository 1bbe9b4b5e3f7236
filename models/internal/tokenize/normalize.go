package tokenize

import (
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A normalizer rewrites text before it is split.
type normalizer = func(text string) string

func newNormalizer(c component) (normalizer, error) {
	switch c.Type {
	case "", "Sequence":
		stages, err := buildAll(c.Normalizers, newNormalizer)
		return chain(stages), err
	case "NFC":
		return norm.NFC.String, nil
	case "NFD":
		return norm.NFD.String, nil
	case "NFKC":
		return norm.NFKC.String, nil
	case "NFKD":
		return norm.NFKD.String, nil
	case "Prepend":
		return func(text string) string {
			if text == "" {
				return ""
			}
			return c.Prepend + text
		}, nil
	case "Replace":
		return newReplacer("normalizer", c)
	}
	return nil, refuse("normalizer", c.Type)
}

func newReplacer(stage string, c component) (func(string) string, error) {
	if c.Pattern.Literal == nil || *c.Pattern.Literal == "" {
		return nil, refuse(stage, "Replace by regular expression")
	}
	return strings.NewReplacer(*c.Pattern.Literal, c.Content).Replace, nil
}
