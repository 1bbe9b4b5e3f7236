package devices

// A Pinner is a [Session] or a [Batch] that has host memory to which the device can copy directly. Real engines that
// pick on the host use such memory, since a copy to any other goes through the driver's own.
type Pinner interface {
	// PinLogits returns room for so many logits, which lasts until Close.
	PinLogits(count int) ([]float32, error)
}
