package main

import (
	"bytes"
	"io"
	"sync/atomic"

	"github.com/cordon/cordon/box"
)

const readOnlyAdvice = "the command tried to write into the dependencies, which are read-only; " +
	"a box that is created with --writable-deps has its own copy"

// noticeReadOnlyDeps watches a command's output, and returns whether it has complained of the
// read-only dependencies.
func noticeReadOnlyDeps(stdio *box.Stdio) (tripped func() bool) {
	var seen atomic.Bool
	stdio.Stdout, stdio.Stderr = readOnlyNoticer{stdio.Stdout, &seen}, readOnlyNoticer{stdio.Stderr, &seen}
	return seen.Load
}

type readOnlyNoticer struct {
	io.Writer
	seen *atomic.Bool
}

// complaintSize is the largest write that is taken for a message, so that bulk data is not searched.
const complaintSize = 16 << 10

func (n readOnlyNoticer) Write(p []byte) (int, error) {
	says := func(text string) bool { return bytes.Contains(p, []byte(text)) }
	// Languages differ on the first letter's case.
	if len(p) <= complaintSize && says("ead-only file system") && (says("deps/") || says("node_modules/")) {
		n.seen.Store(true)
	}
	return n.Writer.Write(p)
}
