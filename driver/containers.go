package driver

import (
	"context"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
)

// Summary is a container in a listing.
type Summary struct {
	ID, Name, Image string
	Running         bool
	Created         time.Time
	Labels          map[string]string
	// Volumes names the volumes that it mounts.
	Volumes []string
}

// Containers lists cordon's containers that have all the given labels, stopped ones too.
func (d *Driver) Containers(ctx context.Context, labels map[string]string) ([]Summary, error) {
	if err := d.negotiate(ctx); err != nil {
		return nil, err
	}
	listed, err := d.api.ContainerList(ctx, container.ListOptions{All: true, Filters: selecting(labels)})
	if err != nil {
		return nil, d.explain("list containers", err)
	}
	summaries := make([]Summary, len(listed))
	for i, c := range listed {
		summaries[i] = Summary{ID: c.ID, Image: c.ImageID, Running: c.State == container.StateRunning, Created: time.Unix(c.Created, 0), Labels: c.Labels}
		if len(c.Names) > 0 {
			summaries[i].Name = strings.TrimPrefix(c.Names[0], "/")
		}
		for _, mount := range c.Mounts {
			summaries[i].Volumes = append(summaries[i].Volumes, mount.Name)
		}
	}
	return summaries, nil
}

// StopContainer kills a container and waits until it has stopped. One that is gone counts as stopped.
func (d *Driver) StopContainer(ctx context.Context, id string) error {
	// An engine can fail to signal a container that is just ending. The wait tells whether it stopped.
	if err := d.api.ContainerKill(ctx, id, "KILL"); err != nil && !errdefs.IsConflict(err) && !errdefs.IsInternal(err) {
		return d.removed("stop the container", err)
	}
	return d.removed("stop the container", d.wait(ctx, id, container.WaitConditionNotRunning))
}

// AwaitEnd gives a container whose link was closed a moment to end by itself, which is quicker than
// having the engine kill it.
func (d *Driver) AwaitEnd(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	_ = d.wait(ctx, id, container.WaitConditionNotRunning) // Whoever waits then stops or removes it anyway.
}

// RemoveContainer kills and removes a container, with any anonymous volume, and waits until it is gone.
func (d *Driver) RemoveContainer(ctx context.Context, id string) error {
	err := d.api.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if errdefs.IsConflict(err) {
		// The engine is removing it already.
		err = d.wait(ctx, id, container.WaitConditionRemoved)
	}
	return d.removed("remove the container", err)
}

func (d *Driver) wait(ctx context.Context, id string, condition container.WaitCondition) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	done, failed := d.api.ContainerWait(ctx, id, condition)
	select {
	case <-done:
		return nil
	case err := <-failed:
		return err
	}
}
