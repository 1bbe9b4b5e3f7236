package ladder

import (
	"strings"

	"github.com/capbench/capbench/internal/secrets"
	"github.com/capbench/capbench/records"
)

// described returns what a campaign records of its host.
func (h *Host) described() records.LadderHost {
	var known secrets.Set
	for name, value := range h.Env {
		known.AddVariable(name, value)
	}
	words := strings.FieldsFunc(h.Setup, func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|'\"", r) })
	known.AddArgs(words)
	return records.LadderHost{Name: h.Name, Dir: h.Dir, Env: known.HideVariables(h.Env), Setup: known.Hide(h.Setup)}
}
