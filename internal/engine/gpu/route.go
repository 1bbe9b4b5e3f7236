package gpu

import "github.com/capbench/capbench/internal/engine/op"

type routeArgs struct {
	logits, choices                    Address
	experts, active, normalize, stride int32
}

var routeKernel = entry[routeArgs]{name: "route", threads: maxExperts}

func routeOperator() operator { return newOperator("route", (*machine).route, routeKernel.kernel()) }

func (m *machine) route(o op.Route) ([]Launch, error) {
	args := routeArgs{m.address(o.Logits), m.address(o.Choices), int32(o.Experts), int32(o.Active), flag(o.Normalize), int32(o.Experts + o.Extra)}
	m.routing = true
	launches := routeKernel.launch(o.Batch, 1, args)
	launches[0].Threads = ceilDiv(o.Experts, warp) * warp
	return launches, nil
}
