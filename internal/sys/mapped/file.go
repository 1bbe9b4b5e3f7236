package mapped

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A File is the contents of a mapped file. It is valid until it is closed.
type File []byte

// Open maps the file at path, for reading.
func Open(path string) (File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return nil, err
	}
	return unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
}

// Create maps a file of size zeros for writing. Another process that maps it sees each change.
func Create(path string, size int) (File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Write(make([]byte, size)); err != nil { // in a sparse file, a full disk would be a crash later
		return nil, err
	}
	return unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

// Close unmaps the file.
func (f *File) Close() error {
	mapping := *f
	*f = nil
	if mapping == nil {
		return nil
	}
	return unix.Munmap(mapping)
}

// Unload drops the whole pages of part of a [File] from resident memory. They come back from the file when read.
func Unload(data []byte) {
	page := os.Getpagesize()
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(data))) % uintptr(page))
	if size := (len(data) - skip) / page * page; size > 0 {
		_ = unix.Madvise(data[skip:][:size], unix.MADV_DONTNEED) // only advice
	}
}
