package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strconv"
)

const forwardEngine = "forward-engine"

func init() {
	if len(os.Args) > 1 && os.Args[1] == forwardEngine {
		os.Exit(runForwardEngine())
	}
}

// A scriptedForward is a user's function, which returns six values. Its variables say how it behaves:
//
//	GRAPHS  is set if each call is a replay, which makes it twice as fast
//	FAULT   is what is wrong with it
//	DTYPE   is the type that it says its output has
//	GAIN    is how much the inputs matter
type scriptedForward struct {
	fault    string
	gain     float64
	calls    int
	previous int64
	buffer   []any
}

func (f *scriptedForward) call(seed int64) []any {
	f.calls++
	read := seed
	if f.calls > 1 && (f.fault == "frozen" || f.fault == "lagging" || f.fault == "late" && f.calls > 100) {
		read = f.previous
	}
	f.previous = read
	if f.fault == "lagging" {
		f.previous = seed
	}
	if f.fault != "aliased" || f.buffer == nil {
		f.buffer = make([]any, 6)
	}
	for i := range f.buffer {
		value := float64(i+1) + f.gain*math.Sin(float64(read)*float64(i+1))
		f.buffer[i] = value * cmp.Or(map[string]float64{"rounding": 1 + 1e-6, "percent": 1.01, "unsteady": 1 + float64(f.calls)/100}[f.fault], 1)
	}
	switch f.fault {
	case "one-element":
		f.buffer[4] = 100
	case "nan":
		f.buffer[2] = "NaN"
	}
	return f.buffer
}

// runForwardEngine is written from the protocol's description, without capbench's types.
func runForwardEngine() int {
	var request struct {
		Repeat  int
		Prompts []struct {
			Seeds []int64
			Keep  int
		}
	}
	text, err := os.ReadFile(os.Getenv("CAPBENCH_REQUEST"))
	err = cmp.Or(err, json.Unmarshal(text, &request))
	if err != nil {
		fmt.Println(err)
		return 1
	}
	f := &scriptedForward{fault: os.Getenv("FAULT")}
	f.gain, _ = strconv.ParseFloat(cmp.Or(os.Getenv("GAIN"), "0.5"), 64)
	shape := []int{2, 3}
	if f.fault == "shape" {
		shape = []int{3, 2}
	}
	for repeat := range request.Repeat {
		for index, prompt := range request.Prompts {
			var outputs []any
			for _, seed := range prompt.Seeds {
				outputs = append(outputs, map[string]any{"y": map[string]any{"dtype": os.Getenv("DTYPE"), "shape": shape, "data": f.call(seed)}})
			}
			calls := len(prompt.Seeds)
			result := map[string]any{"repeat": repeat, "prompt": index, "calls": calls, "seconds": float64(calls) / 1e6, "replays": 0, "outputs": outputs[calls-prompt.Keep:]}
			if os.Getenv("GRAPHS") != "" && f.fault != "eager" {
				result["replays"], result["seconds"] = calls, float64(calls)/2e6
			}
			line, _ := json.Marshal(result)
			appendLine(os.Getenv("CAPBENCH_RESULTS"), string(line)+"\n")
		}
	}
	return 0
}
