package arms

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/sys/home"
)

// homePath matches a path from the home folder where a shell would expand it, and as the value of a --flag.
var homePath = regexp.MustCompile(`^(-[\w.-]+=|\w+=)?~/`)

// AtHome returns the process with this user's home folder for each ~/ that starts its folder, an argument, or a path in
// one of its variables. There is no shell to do that.
func (p Process) AtHome() Process {
	p.Args, p.Env, p.Dir = slices.Clone(p.Args), maps.Clone(p.Env), home.Expand(p.Dir)
	for i, arg := range p.Args {
		if found := homePath.FindStringSubmatch(arg); found != nil {
			p.Args[i] = found[1] + home.Expand(arg[len(found[1]):])
		}
	}
	for name, value := range p.Env {
		paths := strings.Split(value, ":")
		for i, path := range paths {
			if strings.HasPrefix(path, "~/") {
				paths[i] = home.Expand(path)
			}
		}
		p.Env[name] = strings.Join(paths, ":")
	}
	return p
}
