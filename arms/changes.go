package arms

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/capbench/capbench/arms/internal/completions"
	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

// ownFields are those of a body that say what is measured. With another value, the record would not say what ran.
var ownFields = []string{"prompt", "messages", "stream", "state", "questions"}

// shortestSecret spares values such as "1", which would be blanked out of all that a server says.
const shortestSecret = 6

// variableInHeader is $NAME or ${NAME}.
var variableInHeader = regexp.MustCompile(`\$([A-Za-z_]\w*)|\$\{(\w+)\}`)

// variable prefers the arm's own value to capbench's.
func (s Server) variable(name string) string {
	return strings.TrimSpace(cmp.Or(s.Env[name], os.Getenv(name)))
}

// HeaderVariables returns the values of the variables that the headers name, by name.
func (s Server) HeaderVariables() map[string]string {
	values := map[string]string{}
	for _, header := range s.Changes().Headers {
		for _, match := range variableInHeader.FindAllStringSubmatch(header, -1) {
			name := cmp.Or(match[1:]...)
			values[name] = s.variable(name)
		}
	}
	return values
}

func (s Server) changes() completions.Changes {
	given := s.Changes()
	changes := completions.Changes{Request: given.Request, Omit: given.Omit, Headers: map[string]string{}}
	for name, header := range given.Headers {
		changes.Headers[name] = variableInHeader.ReplaceAllStringFunc(header, func(found string) string {
			return s.variable(strings.Trim(found, "${}"))
		})
	}
	changes.Secrets = slices.DeleteFunc(slices.Collect(maps.Values(s.HeaderVariables())), func(value string) bool { return len(value) < shortestSecret })
	return changes
}

func (s Server) takesOnlyText() bool { return s.TextOnly || s.API == records.OllamaAPI }

// checkChanges checks what the file adds to each request, and that the server can be given each prompt.
func (s Server) checkChanges(request protocol.Request) error {
	variables, changes := s.HeaderVariables(), s.changes()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if variables[name] == "" {
			return problem.BadInput("server.headers names the variable %s, which is not set: export it", name)
		}
	}
	for name, value := range changes.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return problem.BadInput("server.headers has %.60q, which no request can carry: write it as X-Name: ${VARIABLE}, with a value of one line", name)
		}
	}
	for _, field := range ownFields {
		if _, set := changes.Request[field]; set || slices.Contains(changes.Omit, field) {
			return problem.BadInput("server.request and server.omit cannot change %s, which capbench needs: remove it", field)
		}
	}
	needsIDs := func(p protocol.Prompt) bool { return p.Text == "" && p.Messages == nil && p.Request == nil }
	switch {
	case s.takesOnlyText() && slices.ContainsFunc(request.Prompts, needsIDs):
		return problem.WithRemedy(problem.BadInput("this server takes only text, and a prompt has only ids"), "give it as text")
	case s.API == records.OllamaAPI && s.Model == "" && request.Model == "":
		return problem.BadInput("Ollama must be told which model to run: give --model a name that \"ollama list\" shows")
	}
	return nil
}

// forServer returns the request without ids, if the server would not read them.
func (s Server) forServer(request protocol.Request) protocol.Request {
	if s.takesOnlyText() {
		request.Prompts = slices.Clone(request.Prompts)
		for i := range request.Prompts {
			request.Prompts[i].IDs = nil
		}
	}
	return request
}

// servesItsList is false for a server that lists every model on its disk, and is here only to run the campaign's.
func (s Server) servesItsList() bool { return s.API != records.OllamaAPI && s.Model != "{model}" }
