package bench

import (
	"maps"
	"slices"
	"strings"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/internal/jsonmap"
	"github.com/capbench/capbench/records"
)

// serverOver is orFields for servers, whose changes to a request add up. A field that own sets is sent, even if base
// leaves it out.
func serverOver(own, base *records.Server) *records.Server {
	both := orFields(own, base)
	if own == nil || base == nil {
		return both
	}
	upper, lower := own.Changes(), base.Changes()
	changes := records.RequestChanges{Request: jsonmap.Merged(lower.Request, upper.Request), Headers: map[string]string{}}
	for _, field := range lower.Omit {
		if _, set := upper.Request[field]; !set && !slices.Contains(upper.Omit, field) {
			changes.Omit = append(changes.Omit, field)
		}
	}
	changes.Omit = append(changes.Omit, upper.Omit...)
	maps.Copy(changes.Headers, lower.Headers)
	maps.Copy(changes.Headers, upper.Headers)
	return new(both.WithChanges(changes))
}

// findServerSecrets takes whatever a header gets from a variable for a secret, since that is what the form is for.
func (p *Plan) findServerSecrets(server arms.Server) {
	p.secrets.Add(server.Key())
	for _, value := range server.HeaderVariables() {
		p.secrets.Add(value)
	}
	for name, value := range server.Changes().Headers {
		if !strings.Contains(value, "$") {
			p.secrets.AddVariable(name, value)
		}
	}
	mapStrings(server.Changes().Request, func(name, value string) string {
		p.secrets.AddVariable(name, value)
		return value
	})
}

// describeServer returns a copy without secrets. A header keeps the names of its variables.
func (p *Plan) describeServer(server records.Server) *records.Server {
	server.URL = p.secrets.Hide(server.URL)
	hide := func(name, value string) string { return p.secrets.HideVariables(map[string]string{name: value})[name] }
	changes := server.Changes()
	changes.Request, changes.Headers = mapStrings(changes.Request, hide), maps.Clone(changes.Headers)
	for name, value := range changes.Headers {
		if !strings.Contains(value, "$") || p.secrets.Hide(value) != value {
			changes.Headers[name] = hide(name, value)
		}
	}
	return new(server.WithChanges(changes))
}

// mapStrings returns a copy of a JSON object with each text field, however deep, replaced.
func mapStrings(object map[string]any, replace func(name, value string) string) map[string]any {
	var replaced func(name string, value any) any
	replaced = func(name string, value any) any {
		switch value := value.(type) {
		case string:
			return replace(name, value)
		case map[string]any:
			return mapStrings(value, replace)
		case []any:
			items := make([]any, len(value))
			for i, item := range value {
				items[i] = replaced(name, item)
			}
			return items
		}
		return value
	}
	changed := make(map[string]any, len(object))
	for name, value := range object {
		changed[name] = replaced(name, value)
	}
	return changed
}
