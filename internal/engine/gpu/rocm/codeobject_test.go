package rocm

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
)

func note(kind uint32, contents string) []byte {
	header, _ := binary.Append(nil, binary.LittleEndian, []uint32{7, uint32(len(contents)), kind})
	return slices.Concat(header, []byte("AMDGPU\x00\x00"+contents), make([]byte, -len(contents)&3))
}

// twoNotes ends with the MessagePack of {"amdhsa.kernels": [{".name": "k", ".vgpr_count": 7}]}.
var twoNotes = slices.Concat(note(1, "other"), note(noteMetadata, "\x81\xaeamdhsa.kernels\x91\x82\xa5.name\xa1k\xab.vgpr_count\x07"))

func TestTheMetadataIsFoundAmongOtherNotes(t *testing.T) {
	kernels, err := readNotes(twoNotes)
	testkit.Must(t, err)
	if len(kernels) != 1 || kernels["k"].Registers != 7 {
		t.Errorf("got %v, want kernel k with 7 registers", kernels)
	}
	for length := range len(twoNotes) - 3 {
		if kernels, err := readNotes(twoNotes[:length]); err == nil {
			t.Errorf("the first %d bytes gave %v and no error", length, kernels)
		}
	}
}

func FuzzReadNotes(f *testing.F) {
	f.Add(twoNotes)
	f.Add(note(noteMetadata, "\x81\xaeamdhsa.kernels\xdd\x7f\xff\xff\xff")) // promises two billion kernels
	f.Fuzz(func(t *testing.T, notes []byte) {
		if kernels, err := readNotes(notes); (kernels == nil) == (err == nil) || len(kernels) > len(notes) {
			t.Errorf("got %d kernels and error %v", len(kernels), err)
		}
	})
}
