//go:build !linux

package brisk

import (
	"io"
	"syscall"
)

func on(_ syscall.RawConn, plain io.ReadWriter) io.ReadWriter { return plain }
