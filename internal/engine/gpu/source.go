package gpu

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"strings"
)

// The launch geometry, which the kernels see as macros.
const (
	block    = 256
	teamRows = 4   // rows that a team multiplies at once
	depth    = 2   // chunks of each row that a thread has in flight
	resident = 3   // blocks that must fit on a multiprocessor, which caps their registers
	minSpan  = 256 // the fewest positions worth a block of their own, given the cost of merging

	warp        = 32
	chunk       = 8 // weights in one load
	chunkBytes  = 16
	attendBlock = 256
	pickBlock   = 1024
	maxHeadSize = 256
	maxExperts  = 512
	maxSpans    = 32
	sweepDepth  = 8 // loads that each thread of the bandwidth probe has in flight

	rankDepth = 8 // logits that each thread of a batch's head has in flight

	portableStages = 2 // of a product, where nothing is copied in the background

	recurBlock   = 512
	maxRecurHead = 128
	maxTaps      = 4

	settleBlock = 1024
	tensorBlock = 128
	tileTokens  = 64
	tileValues  = 128
	tileKeys    = 64
)

//go:embed *.cu
var kernelFiles embed.FS

func coreSource() string {
	var source strings.Builder
	for _, macro := range []struct {
		name  string
		value int
	}{
		{"WARP", warp}, {"BLOCK", block}, {"ROWS", teamRows}, {"DEPTH", depth}, {"RESIDENT", resident}, {"ATTEND_BLOCK", attendBlock},
		{"MIN_SPAN", minSpan}, {"MAX_HEAD", maxHeadSize}, {"MAX_EXPERTS", maxExperts}, {"PICK_BLOCK", pickBlock}, {"SWEEP_DEPTH", sweepDepth},
		{"TENSOR_BLOCK", tensorBlock}, {"TILE_TOKENS", tileTokens}, {"TILE_KEYS", tileKeys}, {"SETTLE_BLOCK", settleBlock},
		{"TILE_VALUES", tileValues}, {"RANK_DEPTH", rankDepth}, {"MAX_SPANS", maxSpans}, {"PORTABLE_STAGES", portableStages},
		{"RECUR_BLOCK", recurBlock}, {"MAX_RECUR_HEAD", maxRecurHead}, {"MAX_TAPS", maxTaps},
	} {
		fmt.Fprintf(&source, "#define %s %d\n", macro.name, macro.value)
	}
	include(&source, "platform", "numbers", "tensor", "linear", "prepared")
	for _, o := range operators() {
		include(&source, o.file)
		source.WriteString(o.instances)
	}
	return source.String()
}

func include(source *strings.Builder, names ...string) {
	for _, name := range names {
		text, err := kernelFiles.ReadFile(name + ".cu")
		if err != nil {
			panic(err)
		}
		fmt.Fprintf(source, "#line 1 \"%s.cu\"\n%s", name, text)
	}
}

// Digest returns the SHA-256 of [Module.Source], by which compiled kernels are known to be fresh.
func (m Module) Digest() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(m.Source()))) }
