package image

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/internal/keeper"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/network"
	"github.com/cordon/cordon/policy"
)

// The files of a Result's Record.
const (
	// WatchFile has what the sensors saw during the fetch and the scripts.
	WatchFile = "watch.jsonl"
	// NetworkFile is the gateway's log of those phases.
	NetworkFile = "network.jsonl"
)

// recordGrace is how long a record is kept without an image: its build may still be running.
const recordGrace = 24 * time.Hour

func (m Maker) recordsDir() string { return filepath.Join(m.Home.State, "installs") }

// recordDir is empty for an id that is no plain name, as it comes from a label.
func (m Maker) recordDir(id string) string {
	if !filepath.IsLocal(id) {
		return ""
	}
	return filepath.Join(m.recordsDir(), id)
}

func (m Maker) watch(id string, phase policy.Phase) keeper.Watch {
	return keeper.Watch{Record: filepath.Join(m.recordDir(id), WatchFile), Phase: phase}
}

// openRecord starts the record of an install, and removes those whose images are gone.
func (m Maker) openRecord(ctx context.Context, id string) (*network.Log, error) {
	if err := m.pruneRecords(ctx); err != nil {
		return nil, err
	}
	if err := store.MakeDir(m.recordDir(id)); err != nil {
		return nil, err
	}
	return network.OpenLog(filepath.Join(m.recordDir(id), NetworkFile))
}

func (m Maker) pruneRecords(ctx context.Context) error {
	old := map[string]bool{}
	// Before the first install there is no such folder.
	entries, _ := os.ReadDir(m.recordsDir())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > recordGrace {
			old[entry.Name()] = true
		}
	}
	if len(old) == 0 {
		return nil
	}
	images, err := m.Driver.Images(ctx, map[string]string{policy.LabelOwner: m.Home.Owner()})
	if err != nil {
		return err
	}
	for _, kept := range images {
		held, _ := contentsOf(kept, KindDeps)
		delete(old, held.Record)
	}
	for id := range old {
		if err := os.RemoveAll(m.recordDir(id)); err != nil {
			return err
		}
	}
	return nil
}
