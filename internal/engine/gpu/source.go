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

	tensorBlock      = 128
	tileTokens       = 64
	tileRows         = 128
	maxBatch         = 1024 // enough tiles of tokens to fill a large GPU on a matrix with few rows
	minBatch         = 10
	maxBatchHeadSize = 128
)

//go:embed *.cu
var kernelFiles embed.FS

// Source returns the kernels as one C++17 file that NVRTC and hiprtc both compile.
func Source() string {
	var source strings.Builder
	for _, macro := range []struct {
		name  string
		value int
	}{
		{"WARP", warp}, {"BLOCK", block}, {"ROWS", teamRows}, {"DEPTH", depth}, {"RESIDENT", resident}, {"ATTEND_BLOCK", attendBlock},
		{"MIN_SPAN", minSpan}, {"MAX_HEAD", maxHeadSize}, {"MAX_EXPERTS", maxExperts}, {"PICK_BLOCK", pickBlock}, {"SWEEP_DEPTH", sweepDepth},
		{"TENSOR_BLOCK", tensorBlock}, {"TILE_TOKENS", tileTokens}, {"TILE_ROWS", tileRows}, {"MAX_BATCH", maxBatch},
		{"MAX_BATCH_HEAD", maxBatchHeadSize},
	} {
		fmt.Fprintf(&source, "#define %s %d\n", macro.name, macro.value)
	}
	include := func(names ...string) {
		for _, name := range names {
			text, err := kernelFiles.ReadFile(name + ".cu")
			if err != nil {
				panic(err)
			}
			fmt.Fprintf(&source, "#line 1 \"%s.cu\"\n%s", name, text)
		}
	}
	include("platform", "numbers", "linear")
	for _, o := range operators() {
		include(o.file)
	}
	source.WriteString("#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800\n")
	include("tensor", "batch_linear", "batch_attention")
	source.WriteString("#endif\n")
	return source.String()
}

// SourceDigest returns the SHA-256 of [Source], by which compiled kernels are known to be fresh.
func SourceDigest() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(Source()))) }
