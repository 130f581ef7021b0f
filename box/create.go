package box

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/keeper"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/policy"
)

// Create opens a source in a new box: a git URL, a forge's page, a folder or an archive.
//
// A create that fails leaves nothing behind. The one exception is an error of the code DEPS_FAILED,
// which comes with the box, running and usable without its dependencies.
func (c *Client) Create(ctx context.Context, source string, options CreateOptions) (_ *Box, err error) {
	intent, err := c.Intend(source, options)
	if err != nil {
		return nil, err
	}
	if intent.Settings.Network == policy.Allowlist {
		c.progress.Warn("the allowlist policy is EXPERIMENTAL: an allowed host can be sent data, the repository's files included")
	}
	if options.Volume != "" {
		return c.reopen(ctx, intent)
	}
	d, err := c.newDraft(ctx, intent)
	if err != nil {
		return nil, err
	}
	defer func() { err = d.settle(ctx, err) }()

	// Starting a container is most of a create, so the box starts on a guess while the clone runs.
	var early earlyStart
	defer early.Wait()
	if err := d.fill(ctx, func() { early.Go(func() { early.image = d.startEarly(ctx) }) }); err != nil {
		return nil, err
	}
	scanned := d.startScan(ctx)
	depsErr := d.chooseImage(ctx)
	scanned()
	if depsErr != nil && !fault.Is(depsErr, fault.DepsFailed) {
		return nil, depsErr
	}
	go d.closeSource() //nolint:errcheck // settle waits for it, and reports its failure

	if err := d.phase(ctx, "start the box", func(ctx context.Context) error { return d.start(ctx, &early) }); err != nil {
		return nil, err
	}
	if depsErr == nil {
		depsErr = d.runSetup(ctx)
	}
	if err := d.finish(ctx); err != nil {
		return nil, err
	}
	if err := d.keepRecord(ctx); err != nil {
		c.progress.Warn("no report will outlive this box: " + err.Error())
	}
	return d.Box, depsErr
}

// earlyStart is a box that is starting on the image that it will probably need. Nothing runs in it
// until the dependency hash has confirmed that image.
type earlyStart struct {
	sync.WaitGroup

	image string
}

// startEarly returns the image that it guessed. If the start fails, start tries again and reports why.
func (d *draft) startEarly(ctx context.Context) (image string) {
	if image = d.likelyImage(); image == "" {
		return ""
	}
	if _, err := d.client.home.UpdateState(ctx, d.record, func(s *store.State) { s.Image.ID = image }); err != nil {
		return ""
	}
	// Not cancelled, so that no keeper is still making a container while the draft is removed.
	_, _ = d.keeper.Start(context.WithoutCancel(ctx))
	return image
}

func (d *draft) start(ctx context.Context, early *earlyStart) error {
	early.Wait()
	if early.image != d.state.Image.ID {
		if err := errors.Join(d.removeContainer(ctx), d.save(ctx)); err != nil {
			return err
		}
	}
	if _, err := d.keeper.Start(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	return d.wireDeps(ctx)
}

// runSetup runs the user's own set-up commands. One that fails counts as a failed install.
func (d *draft) runSetup(ctx context.Context) error {
	for _, script := range d.intent.Settings.Setup {
		err := d.phase(ctx, "set up: "+script, func(ctx context.Context) error {
			var output link.Tail
			exit, err := d.Exec(ctx, Command{Args: []string{"sh", "-c", script}}, Stdio{Stdout: &output, Stderr: &output})
			if err == nil && exit.Code != 0 {
				err = &link.ExitError{Program: fmt.Sprintf("%q", script), Code: exit.Code, Stderr: output.String()}
			}
			return err
		})
		if err != nil {
			d.state.Image.Status = "failed"
			return fault.New(fault.DepsFailed, "a set-up command failed: %w", err).
				WithHint("the box is up; try the command in `cordon shell %s`", d.name)
		}
	}
	return nil
}

// finish makes the draft a box.
func (d *draft) finish(ctx context.Context) error {
	if err := errors.Join(context.Cause(ctx), keeper.RunStartCommands(ctx, d, d.intent.Settings.Start)); err != nil {
		return err
	}
	d.state.Stage = store.Ready
	if err := d.save(ctx); err != nil {
		d.state.Stage = store.Creating
		return err
	}
	return nil
}
