package main

import "testing"

func TestLongLinesFoldUnderTheirLastColumn(t *testing.T) {
	const command = "Repeat: capbench compare record/logs/one/reproducer.yaml\n"
	const table = "arm       slowest leg  fastest leg  replays a leg\n"
	const text = "Tokens: proven: every arm said the same in all 35 generations\n\n" + command + table +
		"a, start  ready in 152 ms, first token in 23.4 ms\n"
	const want = "Tokens: proven: every arm said the same\n        in all 35 generations\n\n" + command + table +
		"a, start  ready in 152 ms, first token\n          in 23.4 ms\n"
	if got := fitted(text, 40); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
