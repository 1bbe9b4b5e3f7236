package models

import (
	"math"
	"path/filepath"
	"strings"

	"github.com/capbench/capbench/internal/engine/joint"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/sys/textfile"
)

const (
	jointConfigName  = "joint_head_config.json"
	jointWeightsName = "joint_head.safetensors"
	clefInGGUF       = "clef"
	publishedClef    = "give the checkpoint as it is published, in BF16 safetensors, or run this one through its own server as a systemone arm"
)

// A JointHead is Clef's joint schema head, which lies beside a language model and answers questions with probabilities.
type JointHead struct {
	// Tensors are named as in joint_head.safetensors. Those of one row are F32.
	Tensors []*Tensor
	Shape   joint.Shape
}

func newJointHead(shape joint.Shape) (*JointHead, joint.Weights[*Tensor]) {
	head := &JointHead{Shape: shape}
	return head, joint.LayOut(shape, func(name string, extents ...int) *Tensor {
		tensor := &Tensor{Name: name, Shape: extents}
		head.Tensors = append(head.Tensors, tensor)
		return tensor
	})
}

func (h *JointHead) settleTypes() {
	for _, tensor := range h.Tensors {
		if tensor.count() == tensor.width() {
			tensor.setFloats(tensor.floats())
		}
	}
}

func hasJointHead(dir string) bool {
	return exists(filepath.Join(dir, jointConfigName)) || exists(filepath.Join(dir, jointWeightsName))
}

// loadJointHead does nothing if the folder has neither of the head's files.
func (m *Model) loadJointHead() error {
	if !hasJointHead(m.Dir) {
		return nil
	}
	var shape joint.Shape
	path := filepath.Join(m.Dir, jointConfigName)
	if err := textfile.ReadJSON(path, maxConfigBytes, &shape); err != nil {
		return err
	}
	if err := shape.Validate(m.Config.Hidden); err != nil {
		return problem.BadInput("%s: %w; correct the file or fetch it again", path, err)
	}
	path = filepath.Join(m.Dir, jointWeightsName)
	file, err := safetensors.Open(path)
	if err != nil {
		return err
	}
	m.files = append(m.files, file)

	b := &binding{where: path, config: jointConfigName, remedy: "use the one that came with this head, or download both again", narrow: true}
	for _, tensor := range file.Tensors {
		b.add(tensor.Name, stored{path, tensor.DType, tensor.Shape, tensor.Data})
	}
	head, _ := newJointHead(shape)
	for _, tensor := range head.Tensors {
		b.take(tensor.Name, tensor)
	}
	if err := b.finish(&Weights{all: head.Tensors}); err != nil {
		return err
	}
	head.settleTypes()
	m.JointHead = head
	return nil
}

// refuseQuantisedClef comes before the refusal of any quantised checkpoint, whose remedy would be a GGUF file.
func refuseQuantisedClef(dir string) error {
	var config struct {
		Quantized    *struct{} `json:"quantization_config"`
		MLXQuantized *struct{} `json:"quantization"`
	}
	if !hasJointHead(dir) {
		return nil
	}
	if err := textfile.ReadJSON(filepath.Join(dir, configName), maxConfigBytes, &config); err != nil {
		return err
	}
	if config.Quantized == nil && config.MLXQuantized == nil {
		return nil
	}
	return problem.Refused("%s: a quantised checkpoint (quantization_config) with Clef's joint schema head is not implemented: %s", dir, publishedClef)
}

// seededJointHead scales the tensors so that probabilities are neither even nor certain, and depend on the whole prompt.
// They are as a checkpoint stores them.
func seededJointHead(shape joint.Shape) *JointHead {
	const sharpness = 1.5 // of queries and keys: see seedAttention
	head, w := newJointHead(shape)
	for _, tensor := range head.Tensors {
		switch {
		case strings.HasSuffix(tensor.Name, "bias"):
			seedBetween(tensor, -0.2, 0.2)
		case len(tensor.Shape) == 1:
			seedBetween(tensor, 0.8, 1.2)
		case tensor.Shape[0] == 1:
			seedBetween(tensor, -2/math.Sqrt(float64(tensor.width())), 2/math.Sqrt(float64(tensor.width())))
		case strings.HasSuffix(tensor.Name, "in_proj_weight"):
			seedMatrices(sharpness, tensor)
		default:
			seedMatrices(1, tensor)
		}
	}
	// The cosine of two unrelated vectors is about one over the root of their size.
	seedConstant(w.PriorScale, math.Log(float64(shape.Hidden))/2)
	seedConstant(w.JointScale, math.Log(float64(shape.Width))/2)
	return head
}
