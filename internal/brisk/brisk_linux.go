package brisk

import (
	"io"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

type descriptor struct{ raw syscall.RawConn }

func on(raw syscall.RawConn, plain io.ReadWriter) io.ReadWriter {
	var flags int
	err := raw.Control(func(fd uintptr) { flags, _ = unix.FcntlInt(fd, unix.F_GETFL, 0) })
	if err != nil || flags < 0 || flags&unix.O_NONBLOCK == 0 {
		return plain
	}
	return descriptor{raw: raw}
}

// move makes one call, once the descriptor is ready.
func move(await func(func(fd uintptr) bool) error, call uintptr, p []byte) (int, error) {
	var (
		moved   uintptr
		failure syscall.Errno
	)
	err := await(func(fd uintptr) bool {
		for failure = unix.EINTR; failure == unix.EINTR; {
			moved, _, failure = unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		}
		return failure != unix.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case failure != 0:
		return 0, failure
	}
	return int(moved), nil
}

func (d descriptor) Read(p []byte) (int, error) {
	n, err := move(d.raw.Read, unix.SYS_READ, p)
	if n == 0 && err == nil && len(p) > 0 {
		err = io.EOF
	}
	return n, err
}

func (d descriptor) Write(p []byte) (written int, err error) {
	for err == nil && written < len(p) {
		var n int
		n, err = move(d.raw.Write, unix.SYS_WRITE, p[written:])
		written += n
	}
	return written, err
}
