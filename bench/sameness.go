package bench

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/records"
)

// sameAs returns the name of the first earlier arm that differs from arm in nothing that has an effect, or "".
func (p *Plan) sameAs(arm *plannedArm) string {
	own := p.identity(arm)
	for _, earlier := range p.arms[:arm.index] {
		if reflect.DeepEqual(own, p.identity(earlier)) {
			return earlier.Name
		}
	}
	return ""
}

// identity is all about an arm that can change what its engine does. How its results are read cannot.
func (p *Plan) identity(arm *plannedArm) []any {
	var asked records.Server
	key := ""
	if server, isServer := p.runner(arm, 1, nil).(arms.Server); isServer {
		asked, key = server.Server, server.Key()
		asked.URL, asked.Model = address(asked.URL), cmp.Or(asked.Model, arm.Model)
		asked.API, asked.KeyVariable, asked.Health, asked.ReplayMetric, asked.CaptureMetric, asked.MemoryMetric = "", "", "", "", "", ""
	}
	process := p.firstProcess(arm)
	if process.Args == nil {
		return []any{asked, key}
	}
	program, err := process.Executable()
	if err != nil {
		program = process.Args[0]
	}
	// An interpreter finds its packages by the name that it is started under, so only the program's folder is resolved.
	program = filepath.Join(resolved(filepath.Dir(program)), filepath.Base(program))
	variables := slices.DeleteFunc(process.Variables(), func(variable string) bool { return strings.HasPrefix(variable, "PWD=") })
	return []any{asked, key, arm.Model, arm.place.lockIDs, program, process.Args[1:], variables, resolved(process.Dir)}
}

func resolved(dir string) string {
	dir, _ = filepath.Abs(dir) // it fails only without a working folder
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	return dir
}

// address gives one spelling to the URLs that reach one server.
func address(text string) string {
	u, err := url.Parse(text)
	if err != nil || text == "" {
		return text
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if ip := net.ParseIP(host); ip.Equal(net.IPv4(127, 0, 0, 1)) || ip.Equal(net.IPv6loopback) || ip.IsUnspecified() {
		host = "localhost"
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return net.JoinHostPort(host, port) + strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1")
}

func (a *plannedArm) warn(format string, args ...any) {
	a.warnings = append(a.warnings, fmt.Sprintf(format, args...))
}

// announce is warn for what the user should hear before the legs take their time.
func (p *Plan) announce(arm *plannedArm, format string, args ...any) {
	arm.warn(format, args...)
	p.env.Progress.Note("Warning: " + fmt.Sprintf(format, args...) + ".")
}

// findUnexpanded warns of a variable that is written as if a shell would add to it.
func (p *Plan) findUnexpanded(arm *plannedArm) {
	for _, name := range slices.Sorted(maps.Keys(arm.Env)) {
		if value := arm.Env[name]; strings.Contains(value, "$"+name) || strings.Contains(value, "${"+name+"}") {
			p.announce(arm, "arm %q gets $%s in env.%[2]s as it is written, since there is no shell: write the whole value, or start the engine through sh -c", arm.Name, name)
		}
	}
}

// findIdleKeys warns of what an arm sets in vain. A value that it shares with an arm that capbench starts is taken to be
// meant for that one.
func (p *Plan) findIdleKeys(_ context.Context, arm *plannedArm) error {
	if arm.Server == nil || arm.Server.URL == "" {
		p.findUnexpanded(arm)
		return nil
	}
	inHeaders := arms.Server{Server: *arm.Server}.HeaderVariables()
	var idle []string
	check := func(key string, isSet bool, value func(*plannedArm) any) {
		shares := func(other *plannedArm) bool {
			return other.Command != nil && reflect.DeepEqual(value(other), value(arm))
		}
		if isSet && !slices.ContainsFunc(p.arms, shares) {
			idle = append(idle, key)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(arm.Env)) {
		_, isSent := inHeaders[name]
		check("env."+name, !isSent && name != arm.Server.KeyVariable, func(a *plannedArm) any { return a.Env[name] })
	}
	check("unset", len(arm.Unset) > 0, func(a *plannedArm) any { return a.Unset })
	check("dir", arm.Dir != "" && arm.VersionCommand == nil, func(a *plannedArm) any { return a.Dir })
	check("patterns", arm.Patterns != nil, func(a *plannedArm) any { return a.Patterns })
	if idle != nil {
		arm.warn("arm %q asks a server that is already up, so it can have no effect to set %s: start the server that way, or give the arm a command in place of server.url",
			arm.Name, strings.Join(idle, ", "))
	}
	return nil
}
