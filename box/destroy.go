package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cordon/cordon/driver"
	"github.com/cordon/cordon/inspect"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/policy"
)

// DestroyOptions say what becomes of a box's work.
type DestroyOptions struct {
	// Force destroys the box even if it holds work that was not brought out.
	Force bool
	// KeepVolume leaves the source volume, for CreateOptions.Volume to open.
	KeepVolume bool
}

// Destroy removes the box, and checks that nothing of it is left. If work would be lost, it asks
// the user, or else refuses with the code CONFLICT. It returns the name of the volume that it kept, if any.
func (b *Box) Destroy(ctx context.Context, options DestroyOptions) (kept string, err error) {
	unlock, err := b.lockLife()
	if err != nil {
		return "", err
	}
	defer unlock()
	_, record, state, err := b.load(ctx)
	if err != nil {
		return "", err
	}
	if state.Stage == store.Ready {
		if options.KeepVolume || record.KeepVolume {
			kept = record.Volume
			if err := b.keepWork(kept, state); err != nil {
				return "", err
			}
		} else if !options.Force {
			if err := b.mayLoseWork(ctx, state); err != nil {
				return "", err
			}
		}
		// From here on, a crash leaves something that reclaim knows to finish, and what to spare.
		if _, err := b.client.home.UpdateState(ctx, record, func(s *store.State) {
			if s.Stage, s.Spare = store.Destroying, kept; !strings.HasSuffix(record.Volume, record.ID) {
				s.Work.Adopted = record.Volume
			}
		}); err != nil {
			return "", err
		}
	}
	return kept, b.purge(context.WithoutCancel(ctx))
}

func (b *Box) mayLoseWork(ctx context.Context, state store.State) error {
	work := b.heldWork(ctx, state)
	if err := context.Cause(ctx); work == "" || err != nil {
		return err
	}
	if b.client.agrees(fmt.Sprintf("The box %s holds %s, which `cordon pull` has not brought out. Destroy it anyway?", b.name, work)) {
		return nil
	}
	return fault.New(fault.Conflict, "the box %s holds %s", b.name, work).
		WithHint("bring it out with `cordon pull %s`, keep it with --keep-volume, or discard it with --force", b.name)
}

// purge removes all that belongs to a box that is not ready, but the volume that its state spares.
// The caller holds the life lock. The state file goes last, so a purge can always be taken up again.
func (b *Box) purge(ctx context.Context) error {
	d, err := b.client.driver()
	if err != nil {
		return err
	}
	// With no state file, nothing was made or nothing is spared.
	state, _ := b.client.home.ReadState(b.name)
	if state.ID == b.id && state.Stage == store.Creating {
		// Its keeper then empties the volumes. Without that the removal is only slower.
		_, _ = b.client.home.UpdateState(ctx, store.Record{Name: b.name, ID: b.id}, func(s *store.State) { s.Stage = store.Destroying })
	}
	if err := b.removeContainer(ctx); err != nil {
		return err
	}
	// The second round is the check that nothing is left.
	for range 3 {
		containers, volumes, err := b.parts(ctx, d, state.Spare)
		if err != nil {
			return err
		}
		if len(containers)+len(volumes) == 0 {
			if adopted := state.Work.Adopted; adopted != "" && adopted != state.Spare {
				if err := d.RemoveVolume(ctx, adopted); err != nil {
					return err
				}
			}
			return os.RemoveAll(b.client.home.BoxDir(b.name))
		}
		var removingContainers, removingVolumes errgroup.Group
		for _, container := range containers {
			removingContainers.Go(func() error { return d.RemoveContainer(ctx, container.ID) })
		}
		err = removingContainers.Wait()
		for _, volume := range volumes {
			removingVolumes.Go(func() error { return d.RemoveVolume(ctx, volume.Name) })
		}
		if err := errors.Join(err, removingVolumes.Wait()); err != nil {
			return fault.New(fault.Failed, "part of the box %s is left: %w", b.name, err).WithHint("`cordon reclaim` tries again")
		}
	}
	return fault.New(fault.Failed, "the engine still lists part of the box %s", b.name).WithHint("`cordon reclaim` tries again")
}

// parts lists what the engine holds of the box.
func (b *Box) parts(ctx context.Context, d *driver.Driver, spare string) (containers []driver.Summary, volumes []inspect.Volume, err error) {
	labels := map[string]string{policy.LabelOwner: b.client.owner(), store.LabelID: b.id}
	var listing errgroup.Group
	listing.Go(func() (err error) {
		containers, err = d.Containers(ctx, labels)
		return err
	})
	volumes, err = d.Volumes(ctx, labels)
	err = errors.Join(err, listing.Wait())
	return containers, slices.DeleteFunc(volumes, func(v inspect.Volume) bool { return v.Name == spare }), err
}
