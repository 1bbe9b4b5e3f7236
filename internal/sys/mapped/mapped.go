// Package mapped views raw memory as numbers. Every platform that capbench builds for is little-endian, as its
// files and devices are.
package mapped

import "unsafe"

// As returns data's memory as a slice of T, without copying. A partial element at the end is left out.
func As[T any](data []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(element)))
}

// Bytes returns the memory of values, without copying.
func Bytes[T any](values []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(element)))
}

// Value returns the memory of one value, without copying.
func Value[T any](value *T) []byte { return Bytes(unsafe.Slice(value, 1)) }
