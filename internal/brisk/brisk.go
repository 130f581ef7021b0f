// Package brisk moves bytes with fewer wake-ups than the runtime's own reads and writes. Each of
// those rouses its monitor thread, which is costly in a relay that waits between them.
package brisk

import (
	"io"
	"net"
	"syscall"
)

// On returns a quicker way to read and write a socket or a pipe. Anything that could block, or has
// no descriptor, is returned as it is. Deadlines and Close still apply.
func On(plain io.ReadWriter) io.ReadWriter {
	if conn, ok := plain.(syscall.Conn); ok {
		if raw, err := conn.SyscallConn(); err == nil {
			return on(raw, plain)
		}
	}
	return plain
}

// Sending is On for a connection that may send much. A socket gets room to do so without waiting.
func Sending(plain io.ReadWriter) io.ReadWriter {
	if socket, ok := plain.(*net.UnixConn); ok {
		_ = socket.SetWriteBuffer(1 << 20) // The system's own size works too.
	}
	return On(plain)
}
