package main

import (
	"context"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/capbench/capbench/bench/ladder"
)

// agentFlag is how a ladder starts capbench on a host.
const agentFlag = "agent"

// hostSettings are the variables that describe a machine and not a campaign.
var hostSettings = []string{"python", "lock"}

// serveCell is capbench's part on a host.
func (a *app) serveCell(ctx context.Context, self string) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // Ignore would be inherited by the user's engine
	// A variable beats a campaign's file, so one in a login script could move every cell to another device.
	for _, key := range append(slices.Collect(maps.Keys(usages)), "prompt", "prompt_ids") {
		if !slices.Contains(hostSettings, key) {
			_ = os.Unsetenv(variableName(key))
		}
	}
	return ladder.Serve(ctx, self, os.Stdin, a.stdout)
}
