package bench

import (
	"cmp"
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
