package outputs

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/capbench/capbench/records"
)

// A Tolerance allows an element the error Absolute + Relative × |expected|. Where either is nil, it is the default of
// the coarsest of the two tensors' types and the Precisions. Whole numbers must be equal, whatever is set.
type Tolerance struct {
	Absolute, Relative *float64
	Precisions         []string
}

// farApart is the share of its tolerance that an error has where none is allowed, or a value is not finite.
const farApart = 1e30

// Compare returns the element of got that is furthest past its tolerance, or nearest to it if none is past.
func Compare(expected, got *Set, tolerance Tolerance) (worst records.Deviation) {
	for _, ours := range got.tensors {
		if _, found := expected.find(ours.name); !found {
			return records.Deviation{Tensor: ours.name, Unlike: "is there, and was not expected", Share: farApart}
		}
	}
	for _, theirs := range expected.tensors {
		ours, found := got.find(theirs.name)
		if !found {
			return records.Deviation{Tensor: theirs.name, Unlike: "is missing", Share: farApart}
		}
		if !slices.Equal(ours.shape, theirs.shape) {
			return records.Deviation{Tensor: ours.name, Unlike: fmt.Sprintf("has the shape %v, not %v", ours.shape, theirs.shape), Share: farApart}
		}
		if d := compareTensors(theirs, ours, tolerance); d.Share > worst.Share {
			worst = d
		}
	}
	return worst
}

func compareTensors(expected, got tensor, tolerance Tolerance) (d records.Deviation) {
	alike := expected.storage == got.storage
	if alike && bytes.Equal(expected.data, got.data) {
		return d
	}
	absolute, relative := tolerance.between(expected, got)
	// Large whole numbers that differ may be the same float64.
	byBits := alike && expected.storage.size == 8 && expected.storage.isWhole()
	worst := 0
	for i := range expected.len() {
		want, have := expected.at(i), got.at(i)
		if want == have && (!byBits || bytes.Equal(expected.bytesAt(i), got.bytesAt(i))) {
			continue
		}
		d.Unequal++
		allowed := absolute + relative*math.Abs(want)
		share := math.Abs(have-want) / allowed
		if math.IsNaN(share) || share > farApart {
			share, allowed = farApart, 0
		}
		if share > 1 {
			d.Over++
		}
		if share > d.Share {
			worst, d.Share, d.Allowed = i, share, allowed
		}
	}
	if d.Share > 0 {
		d.Tensor, d.Index, d.Elements = expected.name, expected.index(worst), expected.len()
		d.Expected, d.Got = expected.text(worst), got.text(worst)
	}
	return d
}

func (t Tolerance) between(expected, got tensor) (absolute, relative float64) {
	if expected.dtype.isWhole() && got.dtype.isWhole() {
		return 0, 0
	}
	types := []*dtype{expected.dtype, got.dtype}
	for _, name := range t.Precisions {
		if named, err := dtypeNamed(name); err == nil {
			types = append(types, named)
		}
	}
	for _, d := range types {
		absolute, relative = max(absolute, d.absolute), max(relative, d.relative)
	}
	if t.Relative != nil {
		relative = *t.Relative
	}
	if t.Absolute != nil {
		return *t.Absolute, relative
	}
	return absolute * expected.typical(), relative
}

// typical is the median magnitude, to which rounding errors are proportional even where a sum comes to nearly nothing.
// It leaves out zeros and the huge values that mask a score, since either may be most of a tensor.
func (t tensor) typical() float64 {
	const masked, samples = 1e9, 1 << 16
	stride := t.len()/samples | 1 // an even one would meet only some of a row's columns
	var magnitudes []float64
	for i := 0; i < t.len(); i += stride {
		if magnitude := math.Abs(t.at(i)); magnitude > 0 && magnitude < masked {
			magnitudes = append(magnitudes, magnitude)
		}
	}
	if magnitudes == nil {
		return 0
	}
	slices.Sort(magnitudes)
	return magnitudes[len(magnitudes)/2]
}
