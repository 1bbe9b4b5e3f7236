package devices

import (
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/internal/problem"
)

// kinds are the kinds of device that can be named, whether or not this build has a backend for them.
var kinds = []string{"cpu", "cuda", "hip", "tenstorrent"}

// A Name picks one device, such as cuda:1.
type Name struct {
	Kind  string
	Index int
}

// ParseName reads a kind of device with an optional ":index", in any letter case.
func ParseName(text string) (Name, error) {
	kind, index, indexed := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
	if !slices.Contains(kinds, kind) {
		return Name{}, problem.BadInput("unknown device %q: use one of %s, with an optional :index", text, strings.Join(kinds, ", "))
	}
	number, err := strconv.ParseUint(index, 10, 16)
	if indexed && err != nil {
		return Name{}, problem.BadInput("device %q has no valid index: write it as %s:0", text, kind)
	}
	return Name{kind, int(number)}, nil
}

func (n Name) String() string {
	if n == (Name{Kind: "cpu"}) {
		return n.Kind
	}
	return n.Kind + ":" + strconv.Itoa(n.Index)
}

// Names are the devices of one engine, which are all of one kind.
type Names []Name

// ParseNames reads one device, or several for an engine that is spread over them: cuda:0,1 or cuda:0,cuda:1.
func ParseNames(text string) (Names, error) {
	var names Names
	for part := range strings.SplitSeq(text, ",") {
		if _, err := strconv.Atoi(strings.TrimSpace(part)); err == nil && names != nil {
			part = names[0].Kind + ":" + strings.TrimSpace(part)
		}
		name, err := ParseName(part)
		switch {
		case err != nil:
			return nil, err
		case slices.Contains(names, name):
			return nil, problem.BadInput("device %q has %s twice: keep one", text, name)
		case names != nil && (name.Kind != names[0].Kind || name.Kind == "cpu"):
			return nil, problem.BadInput("device %q is not cards of one kind: write them as cuda:0,1", text)
		}
		names = append(names, name)
	}
	return names, nil
}

func (n Names) String() string {
	var text strings.Builder
	for i, name := range n {
		if i == 0 {
			text.WriteString(name.String())
		} else {
			text.WriteString("," + strconv.Itoa(name.Index))
		}
	}
	return text.String()
}
