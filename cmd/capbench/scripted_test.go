package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

const scriptedEngine = "scripted-engine"

// runScriptedEngine is a user's engine, written from the protocol's description without capbench's types. Its
// variables say how it behaves:
//
//	SPEED    tok/s to claim
//	REPLAYS  "all" or "none"; without it no count is given
//	TOKENS   the ids to give, instead of 0, 1, 2, …
//	MISDEED  "crash", "hang", "silence" or "torn", from the leg numbered FROM_LEG
//	JOURNAL  a file to which to append the arm's name, and the variable that REPORT names
func runScriptedEngine() int {
	var request struct {
		Arm       string `json:"arm"`
		MaxTokens int    `json:"max_tokens"`
		Repeat    int    `json:"repeat"`
		Leg       int    `json:"leg"`
		Prompts   []any  `json:"prompts"`
	}
	text, err := os.ReadFile(os.Getenv("CAPBENCH_REQUEST"))
	err = cmp.Or(err, json.Unmarshal(text, &request))
	if err != nil {
		fmt.Println(err)
		return 1
	}
	value, isSet := os.LookupEnv(os.Getenv("REPORT"))
	fmt.Printf("engine: %s=%s\n", os.Getenv("REPORT"), value)
	appendLine(os.Getenv("JOURNAL"), fmt.Sprintf("%s %t %s\n", request.Arm, isSet, value))

	results := os.Getenv("CAPBENCH_RESULTS")
	if from, _ := strconv.Atoi(os.Getenv("FROM_LEG")); request.Leg >= from {
		switch os.Getenv("MISDEED") {
		case "crash":
			fmt.Println("engine: segmentation fault in attention")
			return 139
		case "hang":
			time.Sleep(time.Minute)
		case "silence":
			return 0
		case "torn":
			appendLine(results, `{"repeat": 0, "prompt": 0, "tok`)
			return 0
		}
	}

	tokens := make([]int, request.MaxTokens)
	for i := range tokens {
		tokens[i] = i
	}
	for i, id := range strings.Fields(os.Getenv("TOKENS")) {
		tokens[i], _ = strconv.Atoi(id)
	}
	speed, _ := strconv.ParseFloat(cmp.Or(os.Getenv("SPEED"), "1e6"), 64)
	for repeat := range request.Repeat {
		for prompt := range request.Prompts {
			result := map[string]any{"repeat": repeat, "prompt": prompt, "tokens": tokens, "decode_s": float64(len(tokens)-1) / speed}
			if replays, known := map[string]int{"all": len(tokens) - 1, "none": 0}[os.Getenv("REPLAYS")]; known {
				result["replays"] = replays
			}
			line, _ := json.Marshal(result)
			appendLine(results, string(line)+"\n")
		}
	}
	return 0
}

func appendLine(path, line string) {
	if file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_, _ = file.WriteString(line)
		_ = file.Close()
	}
}
