package decide

import (
	"fmt"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/forward"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/models"
)

// A decidingDevice is one that has the optional ability to run the head.
type decidingDevice interface {
	CheckDecider(model *models.Model, tokens int) error
	OpenDecider(model *models.Model, tokens int, host *forward.Device) (*forward.Decider, error)
}

// Check reports, without opening the device, whether Serve would refuse the requests.
func (e Engine) Check(requests []systemone.Request) error {
	_, _, err := e.check(requests)
	return err
}

// check returns the length of the longest prompt too.
func (e Engine) check(requests []systemone.Request) (decidingDevice, int, error) {
	if err := checkModel(e.Model); err != nil {
		return nil, 0, err
	}
	longest := 1
	for i, request := range requests {
		tokens, err := CountTokens(e.Model, request)
		if err != nil && len(requests) > 1 {
			err = fmt.Errorf("request %d: %w", i+1, err)
		}
		if err != nil {
			return nil, 0, err
		}
		longest = max(longest, tokens)
	}
	device, able := e.Device.(decidingDevice)
	if !able {
		return nil, 0, unable(e.Device.Info().Name.Kind)
	}
	return device, longest, device.CheckDecider(e.Model, longest)
}

// CheckDeviceName refuses Tenstorrent on any machine, so that nobody installs its runtime only to learn this.
func CheckDeviceName(name string) error {
	if parsed, err := devices.ParseName(name); err == nil && parsed.Kind == "tenstorrent" {
		return unable(parsed.Kind)
	}
	return nil
}

func unable(kind string) error {
	return problem.Refused("Clef's joint schema head is not implemented on %s: use --device cpu, cuda or hip", kind)
}

func checkModel(model *models.Model) error {
	if model.Path() != model.Dir {
		return problem.Refused("%s is a GGUF file, and Clef's joint schema head on one, quantised or not, is not implemented: "+
			"give the checkpoint's folder as it is published", model.Name)
	}
	if model.JointHead == nil {
		return problem.Refused("%s has no joint schema head (joint_head_config.json and joint_head.safetensors), so it cannot decide: "+
			"give a Clef checkpoint, or %s", model.Name, DefaultModel)
	}
	if !model.Seeded() && !model.HasTokenizer() {
		return problem.BadInput("%s has no tokenizer.json, which a request's text needs: download it beside the weights", model.Name)
	}
	return nil
}

// CheckRequest refuses a request that is past the route's bounds, or that is not all text.
func CheckRequest(request systemone.Request) error {
	if field := request.Media(); field != "" {
		return problem.Refused("the request has %s, which are not implemented in the built-in engine: remove them, or use a server that reads them", field)
	}
	return request.Check()
}
