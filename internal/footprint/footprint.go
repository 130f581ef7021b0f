// Package footprint lets a process that will mostly be idle give back what its start took.
package footprint

import (
	"runtime/debug"
	"time"
)

// ShrinkSoon gives back memory once the start is over.
func ShrinkSoon() {
	time.AfterFunc(time.Second, func() {
		debug.FreeOSMemory()
		unmapProgram()
	})
}
