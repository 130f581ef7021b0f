package footprint

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapProgram lets go of the program's own pages, most of which only its start has used. Those
// that it still needs come back from the page cache.
func unmapProgram() {
	program, _ := os.Readlink("/proc/self/exe")
	described, _ := os.ReadFile("/proc/self/smaps")
	for _, pages := range unchanged(string(described), program) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, pages.start, pages.end-pages.start, unix.MADV_DONTNEED)
	}
}

type span struct{ start, end uintptr }

// unchanged finds the read-only mappings of a file that hold no page of their own. One that the
// loader has written in would lose that.
func unchanged(smaps, file string) (found []span) {
	var (
		current   span
		candidate bool
	)
	for line := range strings.Lines(smaps) {
		switch words := strings.Fields(line); {
		case len(words) < 2:
		case !strings.HasSuffix(words[0], ":"):
			_, err := fmt.Sscanf(words[0], "%x-%x", &current.start, &current.end)
			candidate = err == nil && !strings.Contains(words[1], "w") && strings.HasSuffix(line, " "+file+"\n") && file != ""
		case words[0] == "Anonymous:" || words[0] == "Swap:":
			candidate = candidate && words[1] == "0"
		case words[0] == "VmFlags:" && candidate:
			found = append(found, current)
		}
	}
	return found
}
