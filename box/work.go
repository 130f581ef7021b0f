package box

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/keeper"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/work/call"
	"github.com/cordon/cordon/internal/work/snapshot"
)

// workPatience bounds the check for work, which a box could stall for ever with a named pipe.
const workPatience = 2 * time.Minute

// heldWork describes what would be lost with the box, as in "changes to main.go". It is "" only
// when it is certain that nothing would.
func (b *Box) heldWork(ctx context.Context, state store.State) string {
	work, err := b.unsaved(ctx, state)
	if err != nil {
		return fmt.Sprintf("files that could not be checked for changes (%v)", err)
	}
	const shown = 5
	if len(work) > shown {
		work = append(work[:shown], "more")
	}
	return strings.Join(work, "; ")
}

func (b *Box) unsaved(ctx context.Context, state store.State) (work []string, err error) {
	base, err := b.base(state)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, workPatience)
	defer cancel()
	ask := func(runner link.Runner) (err error) {
		saved := snapshot.Saved{Base: base, Commits: state.Work.SavedCommits, Trees: state.Work.SavedTrees}
		work, err = snapshot.UnsavedTool.Call(ctx, runner, saved, call.Streams[[]string]{})
		return err
	}
	// A running box is asked itself, which spares a container: a lie would lose only its own work.
	if _, err := b.keeper.Kernel(ctx); err == nil && ask(b) == nil {
		return work, nil
	}
	err = b.inSource(ctx, func(source *keeper.Session) error { return ask(source) })
	return work, err
}

// base is what the box's changes are measured from.
func (b *Box) base(state store.State) (base snapshot.Base, err error) {
	base.Commit = cmp.Or(state.Work.Base, state.Commit)
	if state.Work.Folder != "" {
		base.Files, err = os.ReadFile(b.client.home.SentFile(b.name))
	}
	if state.Lost || err != nil {
		return base, fault.New(fault.Failed, "cordon has lost its record of what the box %s started from", b.name).
			WithHint("copy files out with `cordon cp`")
	}
	return base, nil
}

// lockWork keeps other commands from syncing or pulling, and returns the box's state.
func (b *Box) lockWork(ctx context.Context) (state store.State, unlock func(), err error) {
	if unlock, err = b.client.home.Lock(ctx, store.WorkLock(b.name)); err != nil {
		return state, nil, err
	}
	if state, err = b.client.home.ReadState(b.name); err != nil || state.ID != b.id {
		_, _, state, err = b.load(ctx)
	}
	if err != nil {
		unlock()
	}
	return state, unlock, err
}

func (b *Box) updateWork(ctx context.Context, change func(*store.Work)) error {
	if state, err := b.client.home.ReadState(b.name); err != nil || state.ID != b.id {
		// Writing would bring back the state of a destroyed box, or overwrite that of its successor.
		return store.NoSuchBox(b.Name())
	}
	_, err := b.client.home.UpdateState(context.WithoutCancel(ctx), store.Record{Name: b.name, ID: b.id}, func(state *store.State) { change(&state.Work) })
	return err
}

// Close destroys the box. If it holds work that was not pulled, its volume stays, and Close returns
// that volume's name, for CreateOptions.Volume.
func (b *Box) Close(ctx context.Context) (kept string, err error) {
	// With the box stopped, nothing can be written between the check and the end.
	if err := b.Stop(ctx); err != nil {
		return "", err
	}
	_, _, state, err := b.load(ctx)
	if err != nil {
		return "", err
	}
	return b.Destroy(ctx, DestroyOptions{Force: true, KeepVolume: b.heldWork(ctx, state) != ""})
}
