//go:build linux

package sensor

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// chunkSize divides every page size, so a chunk is mapped wholly or not at all.
const chunkSize = 4096

// memory reads another process through /proc: engines' seccomp profiles refuse process_vm_readv.
type memory struct {
	fd int
	// chunk is the last one read. Arguments mostly lie side by side.
	chunk   [chunkSize]byte
	chunkAt uint64
	loaded  bool
}

func openMemory(tid int) *memory {
	fd, _ := unix.Open(procPath(tid, "mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0) // -1 if it is not dumpable.
	return &memory{fd: fd}
}

func (m *memory) readable() bool { return m.fd >= 0 }

func (m *memory) close() {
	if m.readable() {
		_ = unix.Close(m.fd)
	}
}

// from returns what lies between address and the end of its chunk, or nothing.
func (m *memory) from(address uint64) []byte {
	if at := address &^ (chunkSize - 1); !m.loaded || at != m.chunkAt {
		n, _ := unix.Pread(m.fd, m.chunk[:], int64(at))
		m.chunkAt, m.loaded = at, n == chunkSize
	}
	if !m.loaded {
		return nil
	}
	return m.chunk[address-m.chunkAt:]
}

// bytes returns up to length bytes.
func (m *memory) bytes(address uint64, length int) []byte {
	var read []byte
	for len(read) < length {
		more := m.from(address + uint64(len(read)))
		if more == nil {
			break
		}
		read = append(read, more[:min(len(more), length-len(read))]...)
	}
	return read
}

// text returns a C string, or its first limit bytes.
func (m *memory) text(address uint64, limit int) string {
	var read []byte
	for len(read) < limit {
		more, _, ended := bytes.Cut(m.from(address+uint64(len(read))), []byte{0})
		if read = append(read, more...); ended || len(more) == 0 {
			break
		}
	}
	return string(read[:min(len(read), limit)])
}

// texts returns an array of C strings, or as many as fit in limit bytes.
func (m *memory) texts(address uint64, limit int) []string {
	const pointerSize, maxCount = 8, 1024
	var pointers []uint64
	for len(pointers) < maxCount {
		raw := m.bytes(address+uint64(len(pointers))*pointerSize, pointerSize)
		if len(raw) < pointerSize || binary.NativeEndian.Uint64(raw) == 0 {
			break
		}
		pointers = append(pointers, binary.NativeEndian.Uint64(raw))
	}
	var texts []string
	for _, pointer := range pointers {
		text := m.text(pointer, limit)
		texts = append(texts, text)
		if limit -= len(text); limit == 0 {
			break
		}
	}
	if len(texts) == maxCount {
		texts = append(texts, ellipsis)
	}
	return texts
}
