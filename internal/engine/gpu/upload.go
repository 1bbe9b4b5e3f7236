package gpu

import (
	"runtime"
	"sync"

	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/models"
)

const (
	stagedBytes = 64 << 20 // that are put into planes at a time, unless one matrix is larger
	pieceBytes  = 256 << 10
)

// A staging is neighbouring tensors in planes, laid out as they will be on the GPU.
type staging struct {
	at     op.Span
	memory []byte
}

// uploadPlanes copies tensors that have data to their spans, which are in order and in one block. While one staging
// is on its way, all cores fill the next, which also shares out the page faults of a mapped file.
func (m *machine) uploadPlanes(spans []op.Span, tensors []*models.Tensor) (err error) {
	filled, free := make(chan staging), make(chan []byte, 2)
	free <- nil
	free <- nil
	go func() {
		defer close(filled)
		for len(spans) > 0 {
			count := 1
			for count < len(spans) && spans[count].Offset+spans[count].Size-spans[0].Offset <= stagedBytes {
				count++
			}
			filled <- stage(<-free, spans[:count], tensors[:count])
			spans, tensors = spans[count:], tensors[count:]
		}
	}()
	for s := range filled {
		if err == nil {
			err = m.driver.Upload(m.address(s.at), s.memory)
		}
		free <- s.memory
	}
	return err
}

func stage(memory []byte, spans []op.Span, tensors []*models.Tensor) staging {
	last := spans[len(spans)-1]
	size := int(last.Offset + last.Size - spans[0].Offset)
	if cap(memory) < size {
		memory = make([]byte, max(size, stagedBytes))
	}
	memory = memory[:size]
	pieces := make(chan func(), size/pieceBytes+len(tensors)+1)
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for copyPiece := range pieces {
				copyPiece()
			}
		})
	}
	for i, tensor := range tensors {
		to := memory[spans[i].Offset-spans[0].Offset:][:len(tensor.Data)]
		blockBytes := tensor.Type.Size(tensor.Type.Block())
		blocks, step := len(tensor.Data)/blockBytes, pieceBytes/blockBytes
		for first := 0; first < blocks; first += step {
			pieces <- func() { tensor.Type.Planes(to, tensor.Data, first, min(first+step, blocks)) }
		}
	}
	close(pieces)
	workers.Wait()
	for _, tensor := range tensors {
		tensor.Unload()
	}
	return staging{spans[0], memory}
}
