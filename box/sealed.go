package box

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/cordon/cordon/internal/keeper"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/internal/source"
	"github.com/cordon/cordon/policy"
)

// sealed is an offline container in which a draft's volume is filled and read. Only root's programs
// run there, and nothing else has. It may still be starting: each use waits for that.
type sealed struct {
	started func() (source.Container, error)
}

func startSealed(start func() (source.Container, error)) *sealed {
	s := &sealed{started: sync.OnceValues(start)}
	go s.started() //nolint:errcheck // each use gets the error
	return s
}

func (s *sealed) Exec(ctx context.Context, cmd Command, stdio Stdio) (Exit, error) {
	container, err := s.started()
	if err != nil {
		return Exit{}, err
	}
	cmd.Sealed = true
	return container.Exec(ctx, cmd, stdio)
}

func (s *sealed) Listen(ctx context.Context, on link.Address) (net.Listener, error) {
	container, err := s.started()
	if err != nil {
		return nil, err
	}
	return container.Listen(ctx, on)
}

// close waits for the start, and removes the container unless it is the box's own.
func (s *sealed) close() error {
	if s == nil {
		return nil
	}
	container, err := s.started()
	if session, apart := container.(*keeper.Session); apart && err == nil {
		return session.Close()
	}
	return nil
}

// openSource gives the draft its sealed container. Starting and removing one is most of a create,
// so where it can, the box itself serves, on the image that it will probably need.
func (d *draft) openSource(ctx context.Context) error {
	// An allowlist box has a network, the user's image may give git to uid 1000 or lack it, and
	// under another runtime a clone is slow.
	if settings := d.intent.Settings; settings.Network == policy.Allowlist || settings.Image != "" || settings.Runtime != "" {
		d.openApart(ctx)
		return nil
	}
	d.guess = d.likelyImage(ctx)
	d.state.Image.ID = d.guess
	if err := d.save(ctx); err != nil {
		return err
	}
	d.source = startSealed(func() (source.Container, error) {
		// Not cancelled, so that no keeper is still making a container while the draft is removed.
		_, err := d.keeper.Start(context.WithoutCancel(ctx))
		return d.Box, err
	})
	return nil
}

// openApart gives the draft a source container.
func (d *draft) openApart(ctx context.Context) {
	d.source = startSealed(func() (source.Container, error) { return startSource(ctx, d.driver, d.base, d.record) })
}

// likelyImage is the id of the image that the source used last time, or else of the base.
func (d *draft) likelyImage(ctx context.Context) string {
	if last, err := os.ReadFile(d.lastImageFile()); err == nil && len(last) > 0 && !d.intent.options.Cold {
		if found, err := d.driver.Image(ctx, string(last)); err == nil {
			return found.ID
		}
	}
	return d.base.ID
}

// lastImageFile depends on the base, so that a guess never brings an older git back.
func (d *draft) lastImageFile() string {
	settings := d.intent.Settings
	choices := fmt.Appendf(nil, "%q %q %q %q %t", d.base.ID, d.intent.from.Identity(), d.intent.options.Subdirs, settings.Network, settings.NoDeps)
	return d.client.home.LastImageFile(fmt.Sprintf("%x", sha256.Sum256(choices)))
}
