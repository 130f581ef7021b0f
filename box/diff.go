package box

import (
	"context"
	"io"

	"github.com/cordon/cordon/internal/keeper"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/work/call"
	"github.com/cordon/cordon/internal/work/checkout"
	"github.com/cordon/cordon/internal/work/snapshot"
)

// Changes describes what a box has changed since it was made or last synced. Its text is hostile.
type Changes = snapshot.Summary

// DiffOptions select what Diff looks at.
type DiffOptions struct {
	// Worktree names a worktree in the box, in place of its main checkout.
	Worktree string
	// Patch, if set, receives the changes as `git apply` reads them.
	Patch io.Writer
	// Reviewed says that the user reads them. The next Pull then needs consent to bring any others.
	Reviewed bool
}

// Diff works out the box's changes: commits, uncommitted changes and new files that are not ignored.
// That is done in a container of its own, without the box's git config, and is what Pull would bring.
func (b *Box) Diff(ctx context.Context, options DiffOptions) (Changes, error) {
	_, _, state, err := b.load(ctx)
	if err != nil {
		return Changes{}, err
	}
	request := snapshot.Request{Worktree: options.Worktree}
	if options.Patch != nil {
		request.Format = snapshot.Patch
	}
	found := func() {}
	if options.Reviewed {
		found = b.findingChanges()
	}
	changes, err := b.changes(ctx, state, request, func(_ Changes, patch io.Reader) error {
		if found(); options.Patch == nil {
			return nil
		}
		return sendFile(patch)(options.Patch)
	})
	if err != nil || !options.Reviewed || !checkout.IsObjectID(changes.To) {
		return changes, err
	}
	return changes, b.updateWork(ctx, func(work *store.Work) {
		if work.Shown = withEntry(work.Shown, options.Worktree, changes.To); len(changes.Files) == 0 {
			delete(work.Shown, options.Worktree)
		}
	})
}

func (b *Box) findingChanges() (found func()) {
	return b.client.progress.Step("find the changes in " + b.Name())
}

func withEntry(ids map[string]string, name, id string) map[string]string {
	if ids == nil {
		ids = map[string]string{}
	}
	ids[name] = id
	return ids
}

func (b *Box) changes(ctx context.Context, state store.State, request snapshot.Request, receive func(Changes, io.Reader) error) (changes Changes, err error) {
	if request.Worktree != "" {
		if request.Worktree, _, err = parseWorktree(request.Worktree); err != nil {
			return changes, err
		}
	}
	if request.Base, err = b.base(state); err != nil {
		return changes, err
	}
	err = b.inSource(ctx, func(source *keeper.Session) (err error) {
		changes, err = snapshot.ChangesTool.Call(ctx, source, request, call.Streams[Changes]{Receive: receive})
		return err
	})
	return changes, err
}
