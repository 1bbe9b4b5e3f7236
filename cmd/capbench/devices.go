package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/reports"
)

func (a *app) devicesCommand() *cobra.Command {
	command := &cobra.Command{Use: "devices", Short: "List the devices, and say what each missing one needs", Args: cobra.NoArgs}
	s := newSettings(command, "json", "python")
	command.RunE = func(*cobra.Command, []string) error {
		if err := s.exportPython(); err != nil {
			return err
		}
		all := surveyDevices()
		if s.isOn("json") {
			return a.printJSON(all)
		}
		table, missing := reports.Table{Header: []string{"device", "model", "memory", "driver", ""}, Right: []int{2}}, ""
		for _, d := range all {
			note := ""
			switch {
			case !d.Available:
				missing += "\n" + reports.Printable(d.Why)
				continue
			case d.Default:
				note = "the default"
			case d.Simulated:
				note = "simulated"
			}
			memory := "unknown"
			if d.MemoryBytes > 0 {
				memory = fmt.Sprintf("%.1f GB", float64(d.MemoryBytes)/1e9)
			}
			table.Add(d.Device, d.Model, memory, d.Driver, note)
		}
		return a.print(table.String() + missing + "\n")
	}
	return command
}

// deviceStatus is one row of "devices --json".
type deviceStatus struct {
	Device      string `json:"device"`
	Kind        string `json:"kind"`
	Available   bool   `json:"available"`
	Default     bool   `json:"default"`
	Model       string `json:"model,omitempty"`
	Driver      string `json:"driver,omitempty"`
	MemoryBytes int64  `json:"memory_bytes,omitempty"`
	Simulated   bool   `json:"simulated,omitempty"`
	Why         string `json:"why,omitempty"` // it is not available
}

func surveyDevices() []deviceStatus {
	const mostOfAKind = 64
	var all []deviceStatus
	chosen := false
	for _, backend := range backends {
		for index := range mostOfAKind {
			device, err := backend.Open(index)
			if err != nil {
				if index == 0 {
					all = append(all, deviceStatus{Device: backend.Kind, Kind: backend.Kind, Why: err.Error()})
				}
				break
			}
			info := device.Info()
			all = append(all, deviceStatus{
				Device: info.Name.String(), Kind: backend.Kind, Available: true, Default: !chosen && !info.Simulated,
				Model: info.Model, Driver: info.Driver, MemoryBytes: info.Memory, Simulated: info.Simulated,
			})
			chosen = chosen || !info.Simulated
		}
	}
	return all
}
