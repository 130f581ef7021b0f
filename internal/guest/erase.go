//go:build linux

package guest

import (
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// eraseHelpers must fit in the threads that the guest has reserved.
const eraseHelpers = 4

// erase empties folders whose container is about to be removed. The engine would write them to
// disk first, and then take one file at a time. It still removes whatever is left here.
func erase(dirs []string) {
	if os.Getpid() != 1 {
		return // Not in a container.
	}
	_ = syscall.Kill(-1, syscall.SIGKILL)
	busy := make(eraser, eraseHelpers)
	var emptying sync.WaitGroup
	for _, dir := range dirs {
		emptying.Go(func() { busy.empty(dir) })
	}
	emptying.Wait()
}

// eraser holds a token for each helper that is at work.
type eraser chan struct{}

func (e eraser) empty(dir string) {
	entries, _ := os.ReadDir(dir)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !entry.IsDir() {
			_ = syscall.Unlink(path)
			continue
		}
		select {
		case e <- struct{}{}:
			helpers.Go(func() {
				e.remove(path)
				<-e
			})
		default:
			e.remove(path)
		}
	}
}

func (e eraser) remove(dir string) {
	e.empty(dir)
	_ = syscall.Rmdir(dir)
}
