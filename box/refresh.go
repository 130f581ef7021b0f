package box

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"github.com/cordon/cordon/driver"
	"github.com/cordon/cordon/image"
	"github.com/cordon/cordon/internal/keeper"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/internal/source"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/policy"
)

// RefreshDeps moves the box to a new image if its manifests have changed. Its files stay, and its
// processes end. Manifests that were written inside the box are installed only if the user agrees
// to their diff; otherwise the box stays as it is, as it does when the install fails.
func (b *Box) RefreshDeps(ctx context.Context) error { return b.refreshDeps(ctx, false) }

// refreshDeps with retry also repeats an install that failed, though its manifests are the same.
func (b *Box) refreshDeps(ctx context.Context, retry bool) error {
	fits := func(digest string, has store.Image) bool {
		return digest == has.Manifests && (!retry || has.Status != string(image.Failed))
	}
	state, err := b.client.home.ReadState(b.name)
	if err != nil || state.Image.Manifests == "" {
		return nil //nolint:nilerr // with no state there is nothing to compare, and the box has no network
	}
	// The box's own word is good enough for doing nothing.
	if survey, err := image.Look(ctx, b, policy.RepoDir, state.Image.Subdirs); err == nil && fits(survey.Digest, state.Image) {
		return nil
	}
	unlock, err := b.client.home.Lock(ctx, store.LifeLock(b.name))
	if err != nil {
		return err
	}
	defer unlock()
	_, record, state, err := b.load(ctx)
	if err != nil {
		return err
	}
	from, err := source.Parse(record.Source)
	if err != nil {
		return err
	}
	maker, recipe, err := b.replan(ctx, from, state)
	if err != nil || fits(recipe.Digest, state.Image) {
		return err
	}
	if !b.consents(ctx, from, state, recipe.Read) {
		return context.Cause(ctx)
	}
	if recipe.Digest == state.Image.Manifests {
		b.client.progress.Note("its dependencies failed to install, so cordon tries again")
	} else {
		b.client.progress.Note("the manifests have changed, so the box moves to a new image")
	}
	result, err := maker.Build(ctx, recipe)
	if err := cmp.Or(err, b.keepInstall(result.Record), result.Err()); err != nil {
		return err
	}
	return b.moveTo(ctx, record, chosenImage{recipe: recipe, result: result})
}

func (b *Box) replan(ctx context.Context, from source.Source, state store.State) (maker image.Maker, recipe *image.Recipe, err error) {
	if maker, err = b.client.maker(state.Settings); err != nil {
		return maker, nil, err
	}
	base, err := maker.Base(ctx)
	if err != nil {
		return maker, nil, err
	}
	request := b.client.imageRequest(from, state.Image.Subdirs, base)
	// What was written in one box must leave nothing to the images of others.
	request.Lineage = "box " + b.id
	err = b.inSource(ctx, func(session *keeper.Session) (err error) {
		recipe, err = maker.Plan(ctx, session, request)
		return err
	})
	return maker, recipe, err
}

func (b *Box) moveTo(ctx context.Context, record store.Record, chosen chosenImage) error {
	var state store.State
	// No keeper can start between the old container's end and the change of state.
	err := b.halt(ctx, func(d *driver.Driver, ctx context.Context, container string) (err error) {
		if err = d.RemoveContainer(ctx, container); err != nil {
			return err
		}
		state, err = b.client.home.UpdateState(ctx, record, func(s *store.State) {
			before := s.Image
			chosen.describe(s, s.Image.Subdirs)
			// Until the tree is wired the box stays stale, so that a refresh that is cut short runs again.
			s.Image.Manifests, s.Image.Status = before.Manifests, before.Status
		})
		return err
	})
	if err != nil {
		return err
	}
	if err := chosen.recipe.Wire(ctx, b, chosen.result.Image, policy.RepoDir, state.Settings.WritableDeps); err != nil {
		return err
	}
	if err := b.rewireWorktrees(ctx); err != nil {
		return err
	}
	if _, err := b.client.home.UpdateState(ctx, record, func(s *store.State) { chosen.describe(s, s.Image.Subdirs) }); err != nil {
		return err
	}
	return errors.Join(b.agreeTo(chosen.recipe.Read), b.keepRecord(ctx))
}

func (b *Box) rewireWorktrees(ctx context.Context) error {
	const script = `for tree in .worktrees/*/.git; do [ ! -e "$tree" ] || printf '%s\0' "${tree%/.git}"; done`
	listed, err := link.Output(ctx, b, Command{Args: []string{"sh", "-c", script}}, nil)
	for _, worktree := range strings.FieldsFunc(string(listed), func(r rune) bool { return r == 0 }) {
		err = errors.Join(err, b.WireDeps(ctx, path.Join(policy.RepoDir, worktree)))
	}
	return err
}
