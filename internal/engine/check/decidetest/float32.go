package decidetest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/capbench/capbench/internal/engine/bf16"
	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/internal/testkit"
)

// InFloat32 saves the tiny checkpoint in float32, and returns its folder. It moves each weight by up to three steps of
// the given share, so that BF16 cannot hold them.
func InFloat32(t *testing.T, step float32) string {
	dir := t.TempDir()
	testkit.Must(t, os.CopyFS(dir, os.DirFS(testkit.Data(t, "checkpoints", "clef"))))
	for _, name := range []string{"model.safetensors", "joint_head.safetensors"} {
		file, err := safetensors.Open(filepath.Join(dir, name))
		testkit.Must(t, err)
		for i, tensor := range file.Tensors {
			if tensor.DType == "BF16" {
				values := make([]float32, len(tensor.Data)/bf16.Size)
				for j := range values {
					values[j] = bf16.At(tensor.Data, j) * (1 + float32(j%7-3)*step)
				}
				file.Tensors[i].DType, file.Tensors[i].Data = "F32", mapped.Bytes(values)
			}
		}
		var written bytes.Buffer
		testkit.Must(t, errors.Join(safetensors.Write(&written, file.Tensors), file.Close()))
		testkit.Write(t, filepath.Join(dir, name), written.Bytes())
	}
	return dir
}
