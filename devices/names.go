package devices

import (
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/internal/problem"
)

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
