package cpu

import "unsafe"

// RunsAtOnce tells the forward that the processor is busy for as long as a launch takes.
func (*machine) RunsAtOnce() {}

// Bytes is the size of the graph's list of phases. Their arguments belong to the program.
func (g *graph) Bytes() int64 { return int64(len(g.phases)) * int64(unsafe.Sizeof(phase{})) }
