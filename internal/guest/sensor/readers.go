//go:build linux

package sensor

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// readers returns the threads that wait to read the decoy, or a zero if they are unknown. One that
// only writes is left out: package managers add to their own files.
func (f *decoyFile) readers() []int {
	// Reading /proc/locks takes the kernel some 15 ms, which every start of npm would pay.
	for _, pid := range newestFirst() {
		for _, task := range namesIn(procPath(pid, "task")) {
			if tid := number(task); f.isAt(pathBeingRead(tid)) {
				return []int{tid}
			}
		}
	}
	return f.readersByLocks()
}

// pathBeingRead returns the file that a sleeping thread is opening to read, if any.
func pathBeingRead(tid int) string {
	var buffer [256]byte
	fields := strings.Fields(readProc(tid, "syscall", buffer[:]))
	if len(fields) < 4 || number(fields[0]) != unix.SYS_OPENAT {
		return ""
	}
	arg := func(n int) uint64 {
		value, _ := strconv.ParseUint(fields[1+n], 0, 64)
		return value
	}
	if arg(2)&unix.O_ACCMODE != unix.O_RDONLY {
		return ""
	}
	memory := openMemory(tid)
	defer memory.close()
	return resolve(tid, int32(arg(0)), memory.text(arg(1), unix.PathMax))
}

// readersByLocks also finds a process that hides its memory, or that came by way of a link.
func (f *decoyFile) readersByLocks() []int {
	info, err := f.held.Stat()
	if err != nil {
		return []int{0}
	}
	inode := ":" + strconv.FormatUint(info.Sys().(*syscall.Stat_t).Ino, 10) + " "
	locks, _ := os.ReadFile("/proc/locks")
	// Under "7: LEASE BREAKING READ 1 fe:00:4711 0 EOF" stands "7: -> LEASE BREAKER READ 42 …".
	var lease string
	var readers []int
	known := false
	for line := range strings.Lines(string(locks)) {
		fields := strings.Fields(line)
		breaker := slices.Index(fields, "BREAKER")
		switch {
		case strings.Contains(line, "BREAKING") && strings.Contains(line, inode):
			lease = fields[0]
		case breaker > 0 && fields[0] == lease && len(fields) > breaker+2:
			known = true
			if fields[breaker+1] == "READ" {
				readers = append(readers, number(fields[breaker+2]))
			}
		}
	}
	if !known {
		return []int{0}
	}
	return readers
}
