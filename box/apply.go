package box

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/work/landing"
	"github.com/cordon/cordon/internal/work/mirror"
	"github.com/cordon/cordon/internal/work/shadow"
)

// updatesMirror reports whether the pull changes the files of the very folder that the box mirrors.
func (p *pull) updatesMirror() bool {
	return (p.options.Apply || p.options.Merge) && p.options.Worktree == "" && p.into.Dir == p.state.Work.Folder
}

func (p *pull) apply(ctx context.Context, arrived *landing.Landing) error {
	record := filepath.Join(p.client.home.BoxDir(p.name), fmt.Sprintf("applied-%x", sha256.Sum256([]byte(p.into.Dir+"\x00"+p.options.Worktree))))
	if err := p.applyFiles(ctx, arrived, record); err != nil {
		return err
	}
	for _, change := range arrived.Changes {
		if change.MovesSubmodule() {
			p.client.progress.Warn("--apply leaves the submodule " + change.Path + " as it is; a pull to a branch has the box's commit of it")
		}
	}
	// Each round takes the place of the last, which may have been of another branch of the box's.
	last, _ := os.ReadFile(record + "-head") // There is none at first.
	p.displaced = string(last)
	if p.Head != p.displaced && slices.Contains(p.state.Work.SavedCommits, p.Head) {
		// It was saved in some other way, which the next round will not undo.
		return os.RemoveAll(record + "-head")
	}
	return store.WriteFile(record+"-head", []byte(p.Head))
}

func (p *pull) applyFiles(ctx context.Context, arrived *landing.Landing, record string) error {
	if p.updatesMirror() {
		if err := arrived.Apply(nil); err != nil {
			return err
		}
		return p.rebaseMirror(ctx, arrived.Changes)
	}
	// Any other checkout gets all of the box's changes each time, and may hold an earlier round of them.
	encoded, _ := os.ReadFile(record) // There is none at first.
	last, _ := mirror.Decode(encoded)
	earlier := landing.Applied{}
	for _, entry := range last {
		earlier[entry.Path] = entry.Blob.Version()
	}
	if err := arrived.Apply(earlier); err != nil || p.into.SHA256() {
		return err
	}
	return store.WriteFile(record, entriesOf(arrived.Changes).Encode())
}

// rebaseMirror counts the pulled files as sent. The next sync then replaces them with the folder's
// versions, in which they may have been merged, without taking that for a conflict.
func (p *pull) rebaseMirror(ctx context.Context, changes []shadow.Change) error {
	sent, err := p.manifest(p.state)
	if err != nil {
		return err
	}
	if err := p.noteUnrefreshed(ctx, &p.state); err != nil {
		return err
	}
	return store.WriteFile(p.client.home.SentFile(p.name), sent.With(entriesOf(changes)).Encode())
}

func entriesOf(changes []shadow.Change) (entries mirror.Manifest) {
	for _, change := range changes {
		entries = append(entries, mirror.Entry{Path: change.Path, Blob: mirror.BlobOf(change.New)})
	}
	return entries
}
