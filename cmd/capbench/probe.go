package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/problem"
)

func (a *app) probeCommand() *cobra.Command {
	var describe bool
	command := &cobra.Command{
		Use: "probe DEVICE", Short: "Print how many bytes a second the device reads", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			device, err := openDevice(args[0])
			if err != nil {
				return err
			}
			if describe {
				return a.printJSON(device.Info())
			}
			meter, able := device.(devices.BandwidthMeter)
			if !able {
				return problem.Refused("the bandwidth of %s cannot be measured: try cpu, cuda or hip", args[0])
			}
			bandwidth, err := meter.ReadBandwidth()
			if err != nil {
				return err
			}
			return a.print(fmt.Sprintf("%.0f\n", bandwidth))
		},
	}
	command.Flags().BoolVar(&describe, "describe", false, "print what the device is instead")
	return command
}
