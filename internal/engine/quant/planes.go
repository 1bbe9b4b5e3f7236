package quant

// Planes copies the blocks from first up to end of the matrix src into dst, which is as large as src and holds it in
// planes: one field of every block, then another field of every block, the largest field first and otherwise in
// order. A block's size is seldom a multiple of 4, but in planes every field can be read with aligned loads.
func (t Type) Planes(dst, src []byte, first, end int) {
	f := &formats[t]
	if !t.Quantised() {
		copy(dst[first*f.bytes:end*f.bytes], src[first*f.bytes:])
		return
	}
	blocks, inBlock := len(src)/f.bytes, 0
	for i, size := range f.fields {
		before := 0
		for j, other := range f.fields {
			if other > size || (other == size && j < i) {
				before += other
			}
		}
		gather(dst[blocks*before:][first*size:end*size], src[first*f.bytes+inBlock:], size, f.bytes)
		inBlock += size
	}
}

// gather fills dst with pieces of src that lie stride apart. Copies of a fixed size need no call.
func gather(dst, src []byte, size, stride int) {
	for to, from := 0, 0; to < len(dst); to, from = to+size, from+stride {
		switch size {
		case 2:
			*(*[2]byte)(dst[to:]) = [2]byte(src[from:])
		case 4:
			*(*[4]byte)(dst[to:]) = [4]byte(src[from:])
		case 8:
			*(*[8]byte)(dst[to:]) = [8]byte(src[from:])
		case 16:
			*(*[16]byte)(dst[to:]) = [16]byte(src[from:])
		default:
			copy(dst[to:to+size], src[from:])
		}
	}
}
