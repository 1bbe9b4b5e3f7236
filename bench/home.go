package bench

import (
	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/internal/sys/home"
)

// atHome returns a spec, whose arms must be whole, with this user's home folder for the ~ of each path.
func (s Spec) atHome() Spec {
	command := func(words []string) []string { return arms.Process{Args: words}.AtHome().Args }
	s.Model, s.Lock = home.Expand(s.Model), home.Expand(s.Lock)
	s.BeforeLeg, s.AfterLeg = command(s.BeforeLeg), command(s.AfterLeg)
	for i := range s.Arms {
		arm := &s.Arms[i]
		process := arms.Process{Args: arm.Command, Env: arm.Env, Dir: arm.Dir}.AtHome()
		arm.Command, arm.Env, arm.Dir, arm.Model = process.Args, process.Env, process.Dir, home.Expand(arm.Model)
		arm.Program, arm.VersionCommand, arm.Build = command(arm.Program), command(arm.VersionCommand), command(arm.Build)
	}
	return s
}
