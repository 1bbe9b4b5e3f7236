package main

import (
	"fmt"
	"os"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/campaign"
	"github.com/capbench/capbench/cuda"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu"
	"github.com/capbench/capbench/hip"
	"github.com/capbench/capbench/tenstorrent"
)

// backends lists every kind of device, the most preferred first.
var backends = []campaign.Backend{
	{Kind: "cuda", Open: cuda.Open}, {Kind: "hip", Open: hip.Open}, {Kind: "tenstorrent", Open: tenstorrent.Open}, {Kind: "cpu", Open: cpu.Open},
}

// openDevice returns the device that a campaign would get for a name.
func openDevice(name string) (devices.Device, error) {
	return campaign.DefaultEnvironment("", backends...).OpenDevice(name)
}

// environment is what a campaign gets from this program.
func (a *app) environment(progress bench.Progress) (bench.Environment, error) {
	self, err := os.Executable()
	if err != nil {
		return bench.Environment{}, fmt.Errorf("finding capbench's own program: %w", err)
	}
	env := campaign.DefaultEnvironment(self, backends...)
	env.Command, env.Progress = append([]string{"capbench"}, a.args...), progress
	return env, nil
}
