package store_test

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/store"
)

func TestALockHasOneHolderAndLeavesNoFile(t *testing.T) {
	home := store.At(t.TempDir())
	var (
		holders atomic.Int32
		takers  sync.WaitGroup
	)
	for range 8 {
		takers.Go(func() {
			for range 100 {
				unlock, err := home.Lock(t.Context(), "key")
				if err != nil || holders.Add(1) != 1 {
					t.Error("two holders, or", err)
					return
				}
				holders.Add(-1)
				unlock()
			}
		})
	}
	takers.Wait()
	if left, err := os.ReadDir(home.LocksDir()); err != nil || len(left) > 0 {
		t.Error(left, err)
	}
}

func TestTheOwnerIsTheSameHoweverTheHomeIsReached(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	unmade := store.At(dir).Owner()
	if err := os.Symlink(dir, link); err != nil || store.MakeDir(store.At(dir).State) != nil {
		t.Fatal("cannot set up", err)
	}
	if store.At(link).Owner() != unmade || store.At(t.TempDir()).Owner() == unmade {
		t.Error("the owner changed, or is another home's too")
	}
}
