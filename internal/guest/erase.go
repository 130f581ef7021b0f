//go:build linux

package guest

import (
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/cordon/cordon/policy"
)

// erasers must fit in the threads that the guest has reserved.
const erasers = 6

// erase empties the volumes of a box that is being destroyed. The engine would take one file at a
// time, and one volume after the other. It still removes whatever is left here.
func erase() {
	if os.Getpid() != 1 {
		return // Not in a container.
	}
	_ = syscall.Kill(-1, syscall.SIGKILL)
	busy := make(eraser, erasers-2)
	var volumes sync.WaitGroup
	volumes.Go(func() { busy.empty(policy.HomeDir) })
	volumes.Go(func() { busy.empty(policy.RepoDir) })
	volumes.Wait()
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
