package models_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

// clefWith copies the tiny Clef, with one piece of its head's config replaced.
func clefWith(t *testing.T, old, replacement string) string {
	dir := checkpoint(t, "clef", nil)
	path := filepath.Join(dir, "joint_head_config.json")
	testkit.Write(t, path, bytes.Replace(testkit.Read(t, path), []byte(old), []byte(replacement), 1))
	return dir
}

func TestAQuantisedClefIsRefusedByName(t *testing.T) {
	fp8 := checkpoint(t, "clef", keys{"quantization_config": keys{"quant_method": "fp8"}})
	testkit.WantError(t, openError(t, fp8), problem.ExitRefused, "quantised", "joint schema head")

	file := bytes.Replace(ggufBytes(t, "qwen3"), text("qwen3"), text("clef"), 1)
	testkit.WantError(t, openError(t, saved(t, append(file, 0))), problem.ExitRefused, "quantised", "joint schema head")

	hub := newHub(t, fp8)
	testkit.WantError(t, openError(t, hubID), problem.ExitRefused, "joint schema head")
	if got := hub.downloads(); len(got) != 2 {
		t.Errorf("downloaded %v, want only the two configs", got)
	}
}

func TestAHeadThatDoesNotFitIsBadInput(t *testing.T) {
	for _, c := range [][3]string{
		{`"hidden_size":48`, `"hidden_size":64`, "the language model's is 48"},
		{`"heads":4`, `"heads":3`, "not a multiple of heads"},
		{`"width":40,`, ``, "width is 0 or missing"},
		{`"feedforward":56`, `"feedforward":64`, "has shape [56 40]"},
		{`"layers":2`, `"layers":3`, "layers.2.norm1.weight"},
		{`"routing_layers":2`, `"routing_layers":1`, "evidence_layers.1."},
	} {
		testkit.WantError(t, openError(t, clefWith(t, c[0], c[1])), problem.ExitBadInput, c[2])
	}
	for _, name := range []string{"joint_head_config.json", "joint_head.safetensors"} {
		dir := checkpoint(t, "clef", nil)
		testkit.Must(t, os.Remove(filepath.Join(dir, name)))
		testkit.WantError(t, openError(t, dir), problem.ExitBadInput, name)
	}
}

func TestAClefsHeadComesFromTheHubAndCountsInItsDigest(t *testing.T) {
	digest := func(name string) string {
		sum, err := testkit.Model(t, name).Digest(t.Context())
		testkit.Must(t, err)
		return sum
	}
	dir := testkit.Data(t, "checkpoints", "clef")
	newHub(t, dir)
	if digest(hubID) != digest(dir) || digest(dir) == digest(clefWith(t, `"heads":4`, `"heads":5`)) {
		t.Error("equal heads must have equal digests, and others not")
	}
}

func TestTheClefFlashPresetHasTheHeadsPublishedShape(t *testing.T) {
	// What PyTorch counts in Cloudflare's JointSchemaHead(4096, 1024, 2, 4, 16, 4096).
	const want = 121762820
	got := 0
	for _, tensor := range testkit.Model(t, "seeded:clef-flash").JointHead.Tensors {
		got += int(tensor.Bytes()) / tensor.Type.Size(1)
	}
	if got != want {
		t.Errorf("it has %d parameters, want %d", got, want)
	}
}
