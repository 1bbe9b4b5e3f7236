package arms

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/sys/home"
)

// homePath matches a path from the home folder where a shell would expand it, and as the value of a --flag.
var homePath = regexp.MustCompile(`^(-[\w.-]+=|\w+=)?~/`)

// AtHome returns the process with this user's home folder for each ~/ that starts its folder or an argument, since there
// is no shell to do that. In a variable, which may be any text, it does so only for a path that exists. The arguments of
// a program such as ssh are left for the other side.
func (p Process) AtHome() Process {
	p.Args, p.Env, p.Dir = slices.Clone(p.Args), maps.Clone(p.Env), home.Expand(p.Dir)
	elsewhere := slices.Contains([]string{"ssh", "kubectl"}, p.Intermediary())
	for i, arg := range p.Args {
		if found := homePath.FindStringSubmatch(arg); found != nil && (i == 0 || !elsewhere) {
			p.Args[i] = found[1] + home.Expand(arg[len(found[1]):])
		}
	}
	for name, value := range p.Env {
		paths := strings.Split(value, ":")
		for i, path := range paths {
			if _, err := os.Stat(home.Expand(path)); err == nil && strings.HasPrefix(path, "~/") {
				paths[i] = home.Expand(path)
			}
		}
		p.Env[name] = strings.Join(paths, ":")
	}
	return p
}
